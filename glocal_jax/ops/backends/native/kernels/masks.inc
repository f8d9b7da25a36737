// A mask has a bit for each lane of a vector, which says whether that lane was positive.

using MaskBits = std::conditional_t<kLanes == 16, uint16_t, uint8_t>;  // of one vector

GLOCAL_INLINE void StoreMask(uint8_t* to, Wide sums) {
#if GLOCAL_X86_BITS == 512
  const MaskBits bits = _mm512_cmp_ps_mask(sums, Wide{}, _CMP_GT_OQ);
#elif GLOCAL_X86_BITS == 256
  const MaskBits bits = _mm256_movemask_ps((Wide)(sums > 0));
#else
  const I8 lanes = (sums > 0) & I8{1, 2, 4, 8, 16, 32, 64, 128};
  MaskBits bits = 0;
  GLOCAL_UNROLL for (int lane = 0; lane < kLanes; ++lane) bits |= lanes[lane];
#endif
  std::memcpy(to, &bits, sizeof bits);
}

GLOCAL_INLINE Wide Select(const uint8_t* mask, Wide if_set, Wide if_clear) {
  MaskBits bits;
  std::memcpy(&bits, mask, sizeof bits);
#if GLOCAL_X86_BITS == 512
  return _mm512_mask_blend_ps(bits, if_clear, if_set);
#else
  return (I8{1, 2, 4, 8, 16, 32, 64, 128} & int32_t{bits}) != 0 ? if_set : if_clear;
#endif
}

GLOCAL_INLINE void StoreMask(uint8_t* to, float sum) { *to = sum > 0; }
GLOCAL_INLINE float Select(const uint8_t* mask, float if_set, float if_clear) {
  return *mask ? if_set : if_clear;
}
