// Weighted sums over neighbours, for GCN and Chebyshev layers. Included after sums.inc.

void Propagate(const Propagation& p, float* out, const ParallelFor& parallel) {
  const Chunks chunks(p.edges.n_node);
  Rows rows(p.edges);
  rows.Fill(p.edges, /*by_sender=*/false);
  const Scraps lost(chunks, p.width);
  parallel(chunks.count, [&](int64_t chunk) {
    const int64_t width = p.width;
    for (int64_t i = chunks.begin(chunk); i < chunks.end(chunk); ++i) {
      ForBlocks(Neighbours(rows, i, false), [&](const Block block) GLOCAL_LAMBDA {
        const Rows::Entry* row = rows.row(i) + block.start;
        ForTiles<1>(width, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
          tile.Clear();
          for (int64_t k = 0; k < block.count; ++k)
            tile.Add(p.values + row[k].node * width + column, width, p.weights + row[k].edge);
          block.AddEarlier(tile, out + i * width + column, lost[chunk] + column, width);
          tile.Write(out + i * width + column, width);
        });
      });
    }
  });
}

// Each edge's dot product of its two ends' rows: the gradient of Propagate's weights.
void EdgeProducts(const Edges& edges, int64_t width, const float* at_sender,
                  const float* at_receiver, float* out, const ParallelFor& parallel) {
  const Chunks chunks(edges.n_edge);
  parallel(chunks.count, [&](int64_t chunk) {
    for (int64_t e = chunks.begin(chunk); e < chunks.end(chunk); ++e)
      out[e] = edges.Exists(e) ? RowDots<1>(at_sender + edges.senders[e] * width,
                                            at_receiver + edges.receivers[e] * width, width)[0]
                               : 0;
  });
}
