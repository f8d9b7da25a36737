// GATv2's logits: attention . LeakyReLU(sender's row + receiver's row + features x kernel).
//
// The forward pass keeps a mask, with one bit for each sum: its side of the LeakyReLU. A message's
// "masked row" is its logits' gradients times the slope on each side. The gradients are their sums.

GLOCAL_INLINE Wide LoadSlopes(const uint8_t* mask, float slope) {
  return Select(mask, 1 - Wide{}, slope - Wide{});
}

// Calls present(message, sender, receiver) or absent(message) for each message of a chunk.
template <typename Present, typename Absent>
GLOCAL_INLINE void ForMessages(const Edges edges, const Chunks& chunks, int64_t chunk,
                               Present present, Absent absent) {
  for (int64_t m = chunks.begin(chunk), end = chunks.end(chunk); m < end; ++m) {
    const bool is_loop = m >= edges.n_edge;
    if (is_loop || edges.Present(m)) {
      const int64_t sender = is_loop ? m - edges.n_edge : edges.senders[m];
      const int64_t receiver = is_loop ? m - edges.n_edge : edges.receivers[m];
      present(m, sender, receiver);
    } else {
      absent(m);
    }
  }
}

void Gatv2Logits(const Gatv2& graph, const float* at_sender, const float* at_receiver,
                 const float* attention, const float* features, const float* kernel, float* logits,
                 uint8_t* mask, const ParallelFor& parallel) {
  const Chunks chunks(graph.edges.n_message());
  parallel(chunks.count, [&](int64_t chunk) {
    ForHeads(graph.heads, graph.width, [=](auto group, int64_t head) {
      constexpr int G = decltype(group)::kCount;
      const int64_t width = group.Width(graph.width);
      const int64_t row = graph.row(), mask_bytes = graph.mask_bytes();
      const float slope = graph.slope;
      auto present = [&](int64_t m, int64_t sender, int64_t receiver) GLOCAL_LAMBDA {
        F8 dots = {};
        ForTiles<G>(width, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
          const int64_t first = head * width + column;
          tile.Read(at_sender + sender * row + first, width);
          for (int64_t f = 0; f < graph.features; ++f)
            tile.ForEach(width, [&](Wide& sums, int, int64_t at) GLOCAL_LAMBDA {
              sums += features[m * graph.features + f] * Load<Wide>(kernel + f * row + first + at);
            });
          const float* other = at_receiver + receiver * row + first;
          uint8_t* bits = mask + m * mask_bytes + (first >> 3);
          tile.ForEach(width, [&](Wide& sums, int, int64_t at) GLOCAL_LAMBDA {
            sums += Load<Wide>(other + at);
            StoreMask(bits + (at >> 3), sums);
            sums = sums > 0 ? sums : sums * slope;
          });
          dots += tile.Dot(attention + first, width);
        });
        StoreHeads<G>(logits + m * graph.heads + head, dots);
      };
      auto absent = [&](int64_t m) GLOCAL_LAMBDA {
        StoreHeads<G>(logits + m * graph.heads + head, F8{});
        std::fill_n(mask + m * mask_bytes + head * width / 8, G * width / 8, 0);
      };
      ForMessages(graph.edges, chunks, chunk, present, absent);
    });
  });
}

// Sums the masked rows of each receiver's messages: [receiver, row].
void MaskedSums(const Gatv2& graph, const uint8_t* mask, const float* d_logits, float* out,
                const ParallelFor& parallel) {
  const Chunks chunks(graph.edges.n_receiver);
  const Scratch scratch(chunks, graph.row());
  parallel(chunks.count, [&](int64_t chunk) {
    float* lost = scratch[chunk];
    ForHeads(graph.heads, graph.width, [=](auto group, int64_t head) {
      const int64_t width = group.Width(graph.width), mask_bytes = graph.mask_bytes();
      for (int64_t i = chunks.begin(chunk); i < chunks.end(chunk); ++i) {
        const Neighbours from = graph.by_receiver[i];
        float* row = out + i * graph.row() + head * width;
        ForBlocks(from, [&](const Block block) GLOCAL_LAMBDA {
          ForTiles<decltype(group)::kCount>(width, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
            tile.Clear();
            for (int64_t k = block.start; k < block.start + block.count; ++k) {
              const int64_t m = from[k].id;
              const uint8_t* bits = mask + m * mask_bytes + ((head * width + column) >> 3);
              const float* gradients = d_logits + m * graph.heads + head;
              tile.ForEach(width, [&](Wide& sums, int h, int64_t at) GLOCAL_LAMBDA {
                sums += gradients[h] * LoadSlopes(bits + (at >> 3), graph.slope);
              });
            }
            block.AddEarlier(tile, row + column, lost + column, width);
            tile.Write(row + column, width);
          });
        });
      }
    });
  });
}

GLOCAL_INLINE void WriteMaskedRow(const Gatv2& graph, const uint8_t* mask, const float* d_logits,
                                  int64_t m, float* row) {
  const uint8_t* bits = mask + m * graph.mask_bytes();
  for (int64_t head = 0; head < graph.heads; ++head)
    for (int64_t at = head * graph.width; at < (head + 1) * graph.width; at += kLanes)
      Store(row + at, d_logits[m * graph.heads + head] * LoadSlopes(bits + (at >> 3), graph.slope));
}

// Features' x masked rows: [feature, row].
void MaskedFeatures(const Gatv2& graph, const uint8_t* mask, const float* d_logits,
                    const float* features, float* out, const ParallelFor& parallel) {
  const Chunks chunks(graph.edges.n_message(), /*most=*/256);
  const int64_t row = graph.row(), size = graph.features * row;
  const Scratch shares(chunks, size), waiting(chunks, kBlock * row);
  parallel(chunks.count, [&](int64_t chunk) {
    const Gatv2 own = graph;
    float *share = shares[chunk], *masked = waiting[chunk];
    std::fill_n(share, size, 0.0f);
    int64_t messages[kBlock], count = 0;
    auto add_block = [&] {
      const float one = 1;
      for (int64_t f = 0; f < own.features; ++f)
        ForTiles<1>(row, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
          tile.Clear();
          for (int64_t k = 0; k < count; ++k)
            tile.Add(masked + k * row + column, row, features + messages[k] * own.features + f);
          tile.Add(share + f * row + column, row, &one);
          tile.Write(share + f * row + column, row);
        });
      count = 0;
    };
    auto present = [&](int64_t m, int64_t, int64_t) GLOCAL_LAMBDA {
      WriteMaskedRow(own, mask, d_logits, m, masked + count * row);
      messages[count++] = m;
      if (count == kBlock) add_block();
    };
    ForMessages(own.edges, chunks, chunk, present, [](int64_t) {});
    add_block();
  });
  std::fill_n(out, size, 0.0f);
  for (int64_t chunk = 0; chunk < chunks.count; ++chunk)
    for (int64_t x = 0; x < size; ++x) out[x] += shares[chunk][x];
}

// Masked rows x kernel': [message, feature].
void MaskedProducts(const Gatv2& graph, const uint8_t* mask, const float* d_logits,
                    const float* kernel, float* out, const ParallelFor& parallel) {
  const Chunks chunks(graph.edges.n_message());
  const Scratch rows(chunks, graph.row());
  parallel(chunks.count, [&](int64_t chunk) {
    const Gatv2 own = graph;
    float* masked = rows[chunk];
    auto present = [&](int64_t m, int64_t, int64_t) GLOCAL_LAMBDA {
      WriteMaskedRow(own, mask, d_logits, m, masked);
      for (int64_t f = 0; f < own.features; ++f)
        out[m * own.features + f] = RowDots<1>(masked, kernel + f * own.row(), own.row())[0];
    };
    auto absent = [&](int64_t m) { std::fill_n(out + m * own.features, own.features, 0.0f); };
    ForMessages(own.edges, chunks, chunk, present, absent);
  });
}
