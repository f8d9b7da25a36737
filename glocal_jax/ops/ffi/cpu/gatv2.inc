// GATv2's logits: attention . LeakyReLU(sender's row + receiver's row + features x kernel).
// Included after sums.inc.
//
// The forward pass keeps one bit of each sum, its side of the LeakyReLU. Vector v of a row has bit
// v % 32 of the gates' vector v / 32. The gradients are all sums of "gated" rows: a logit's gradient
// times the slope on that side.

constexpr int64_t kGated = 32 * kGroup;  // numbers of a row that one vector of gates covers

// Calls real(slot, sender, receiver) or absent(slot) for each slot of a chunk.
template <typename Real, typename Absent>
GLOCAL_INLINE void ForSlots(const Edges& edges, const Chunks& chunks, int64_t chunk, Real real,
                            Absent absent) {
  for (int64_t slot = chunks.begin(chunk); slot < chunks.end(chunk); ++slot) {
    const bool loop = slot >= edges.n_edge;
    if (!loop && !edges.Exists(slot))
      absent(slot);
    else
      real(slot, loop ? slot - edges.n_edge : edges.senders[slot],
           loop ? slot - edges.n_edge : edges.receivers[slot]);
  }
}

void PairLogits(const Pairs& pairs, const float* at_sender, const float* at_receiver,
                const float* attention, const float* features, const float* kernel, float* logits,
                uint32_t* gates, const ParallelFor& parallel) {
  const Chunks chunks(pairs.edges.slots());
  const Scraps sums(chunks, pairs.row());
  parallel(chunks.count, [&](int64_t chunk) {
    const Pairs p = pairs;
    const int64_t row = p.row(), words = p.gate_words();
    float* sum = sums[chunk];
    auto real = [&](int64_t slot, int64_t sender, int64_t receiver) GLOCAL_LAMBDA {
      const float *first = at_sender + sender * row, *second = at_receiver + receiver * row;
      if (p.features) {
        ForTiles<1>(row, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
          tile.Read(first + column, row);
          for (int64_t f = 0; f < p.features; ++f)
            tile.Add(kernel + f * row + column, row, features + slot * p.features + f);
          tile.Write(sum + column, row);
        });
        first = sum;
      }
      // `sum` becomes the terms of the dot products.
      for (int64_t start = 0; start < row; start += kGated) {
        U8 bits = {};
        for (int64_t at = std::min(row, start + kGated) - kGroup; at >= start; at -= kGroup) {
          const F8 x = Load<F8>(first + at) + Load<F8>(second + at);
          Store(sum + at, Load<F8>(attention + at) * Activate(x, p.slope));
          bits = bits + bits - (U8)(x > 0);
        }
        std::memcpy(gates + slot * words + start / 32, &bits, sizeof bits);
      }
      ForHeads(p.heads, [&](auto heads, int64_t head) GLOCAL_LAMBDA {
        constexpr int G = decltype(heads)::value;
        F8 parts[G] = {};
        for (int64_t at = head * p.width; at < (head + 1) * p.width; at += kGroup)
          GLOCAL_UNROLL for (int g = 0; g < G; ++g) parts[g] += Load<F8>(sum + at + g * p.width);
        StoreHeads<G>(logits + slot * p.heads + head, LaneSums<G>(parts));
      });
    };
    ForSlots(p.edges, chunks, chunk, real, [&](int64_t slot) {
      std::fill_n(logits + slot * p.heads, p.heads, 0.0f);
      std::fill_n(gates + slot * words, words, 0);
    });
  });
}

// Calls f(column, vector) for each vector of a slot's gated row.
template <typename F>
GLOCAL_INLINE void ForGated(const Pairs& p, const uint32_t* gates, const float* d_logits,
                            int64_t slot, F f) {
  gates += slot * p.gate_words();
  U8 bits = {};
  for (int64_t head = 0, at = 0; head < p.heads; ++head) {
    const F8 high = Splat(d_logits[slot * p.heads + head]), low = high * p.slope;
    for (const int64_t end = at + p.width; at < end; at += kGroup, bits >>= 1) {
      if (!(at & (kGated - 1))) std::memcpy(&bits, gates + at / 32, sizeof bits);
      f(at, (I8)(bits << 31) < 0 ? high : low);
    }
  }
}

// Sums the gated rows of each receiver's edges: [node, row].
void GatedSums(const Pairs& pairs, const uint32_t* gates, const float* d_logits, const float*,
               float* out, const ParallelFor& parallel) {
  const Chunks chunks(pairs.edges.n_node);
  Rows rows(pairs.edges);
  rows.Fill(pairs.edges, /*by_sender=*/false);
  const Scraps parts(chunks, pairs.row()), lost(chunks, pairs.row());
  parallel(chunks.count, [&](int64_t chunk) {
    const Pairs p = pairs;
    const int64_t row = p.row();
    float* part = parts[chunk];
    for (int64_t i = chunks.begin(chunk); i < chunks.end(chunk); ++i) {
      const Neighbours from(rows, i, p.edges.skip_loops);
      ForBlocks(from, [&](const Block block) GLOCAL_LAMBDA {
        std::fill_n(part, row, 0.0f);
        for (int64_t k = block.start; k < block.start + block.count; ++k)
          ForGated(p, gates, d_logits, p.edges.Slot(from[k].edge),
                   [&](int64_t at, F8 x) GLOCAL_LAMBDA { Store(part + at, Load<F8>(part + at) + x); });
        ForTiles<1>(row, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
          tile.Read(part + column, row);
          block.AddEarlier(tile, out + i * row + column, lost[chunk] + column, row);
          tile.Write(out + i * row + column, row);
        });
      });
    }
  });
}

// Features' x gated rows: [feature, row].
void GatedFeatures(const Pairs& pairs, const uint32_t* gates, const float* d_logits,
                   const float* features, float* out, const ParallelFor& parallel) {
  const Chunks chunks(pairs.edges.slots(), /*most=*/256);
  const int64_t row = pairs.row(), size = pairs.features * row;
  const Scraps shares(chunks, size), waiting(chunks, kBlock * row);
  parallel(chunks.count, [&](int64_t chunk) {
    const Pairs p = pairs;
    float *share = shares[chunk], *gated = waiting[chunk];
    std::fill_n(share, size, 0.0f);
    int64_t slots[kBlock], count = 0;
    auto add_block = [&] {
      const float one = 1;
      for (int64_t f = 0; f < p.features; ++f)
        ForTiles<1>(row, [&](auto tile, int64_t column) GLOCAL_LAMBDA {
          tile.Clear();
          for (int64_t k = 0; k < count; ++k)
            tile.Add(gated + k * row + column, row, features + slots[k] * p.features + f);
          tile.Add(share + f * row + column, row, &one);
          tile.Write(share + f * row + column, row);
        });
      count = 0;
    };
    auto real = [&](int64_t slot, int64_t, int64_t) GLOCAL_LAMBDA {
      float* to = gated + count * row;
      ForGated(p, gates, d_logits, slot, [&](int64_t at, F8 x) GLOCAL_LAMBDA { Store(to + at, x); });
      slots[count++] = slot;
      if (count == kBlock) add_block();
    };
    ForSlots(p.edges, chunks, chunk, real, [](int64_t) {});
    add_block();
  });
  std::fill_n(out, size, 0.0f);
  for (int64_t chunk = 0; chunk < chunks.count; ++chunk)
    for (int64_t x = 0; x < size; ++x) out[x] += shares[chunk][x];
}

// Gated rows x kernel': [slot, feature].
void GatedProducts(const Pairs& pairs, const uint32_t* gates, const float* d_logits,
                   const float* kernel, float* out, const ParallelFor& parallel) {
  const Chunks chunks(pairs.edges.slots());
  const Scraps rows(chunks, pairs.row());
  parallel(chunks.count, [&](int64_t chunk) {
    const Pairs p = pairs;
    float* gated = rows[chunk];
    auto real = [&](int64_t slot, int64_t, int64_t) GLOCAL_LAMBDA {
      ForGated(p, gates, d_logits, slot, [&](int64_t at, F8 x) GLOCAL_LAMBDA { Store(gated + at, x); });
      for (int64_t f = 0; f < p.features; ++f)
        out[slot * p.features + f] = RowDots<1>(gated, kernel + f * p.row(), p.row())[0];
    };
    ForSlots(p.edges, chunks, chunk, real,
             [&](int64_t slot) { std::fill_n(out + slot * p.features, p.features, 0.0f); });
  });
}
