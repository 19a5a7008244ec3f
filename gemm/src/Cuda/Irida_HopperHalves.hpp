#pragma once

// Accumulators for 16-bit products with wgmma, which reads the stages by itself. Four warps have 64
// rows.

#include <Cuda/Irida_HopperRing.hpp>

namespace Irida::Impl::Hopper {

template <class T>
class HalfAccumulators {
 public:
  template <bool AAcrossK, bool BAcrossK>
  __device__ __forceinline__ void add(StageRing& ring, int steps) {
    const bool leads_warp = threadIdx.x % 32 == 0;
    const std::uint32_t own_box = __shfl_sync(~0U, threadIdx.x / 128, 0) * box_bytes;
    std::uint32_t previous = 0;
    pin(m_accumulators);
#pragma unroll 1
    for (int step = 0; step < steps; ++step, ring.advance()) {
      await_phase(ring.full(), ring.lap());
      const std::uint64_t a = matrix_descriptor(ring.data() + own_box, box_bytes);
      const std::uint64_t b = matrix_descriptor(ring.data() + b_offset, box_bytes);
      begin_products();
#pragma unroll
      for (int k = 0; k < box<T>; k += 16) {
        // Addresses in a descriptor count 16 bytes.
        start_product<T, AAcrossK, BAcrossK>(m_accumulators, a + (AAcrossK ? k * 8 : k / 8),
                                             b + (BAcrossK ? k * 8 : k / 8));
      }
      commit_products();
      await_products<1>();
      if (step > 0 && leads_warp) arrive(previous);
      previous = ring.empty();
    }
    await_products<0>();
    pin(m_accumulators);
    if (steps > 0 && leads_warp) arrive(previous);
  }

  __device__ __forceinline__ void store(const StageRing& ring, const Product& product,
                                        const Matrix& out) const {
    const auto alpha = static_cast<float>(product.alpha);
    if (out.stride[0] < out.stride[1]) {
      store_lines<true>(ring, alpha, transposed(out));
    } else {
      store_lines<false>(ring, alpha, out);
    }
  }

 private:
  static constexpr int box_bytes = box<T> * line_bytes;

  /// `lines` is the tile, or its transpose if Transposed.
  template <bool Transposed>
  __device__ __forceinline__ void store_lines(const StageRing& ring, float alpha,
                                              const Matrix& lines) const {
    constexpr int pitch = Transposed ? 48 : 144;
    constexpr int vectors_per_line = Transposed ? 2 : 8;
    const int warp = threadIdx.x / 32;
    const int lane = threadIdx.x % 32;
    const std::uint32_t store_buffer = ring.store_buffer(warp);
    const auto* staged = static_cast<const std::byte*>(__cvta_shared_to_generic(store_buffer));
    const bool whole_vectors = has_aligned_rows(lines, 16);
    const auto line_count = static_cast<int>(lines.extent[0]);
    const auto length = static_cast<int>(lines.extent[1]);

#pragma unroll
    for (int left = 0; left < tile_columns<T>; left += 64) {
#pragma unroll
      for (int block = 0; block < 64; block += 16) {
        const float* eight = m_accumulators + (left + block) / 2;
        std::uint32_t pairs[4];
#pragma unroll
        for (int m = 0; m < 4; ++m)
          pairs[m] = round_pair<T>(alpha * eight[2 * m], alpha * eight[2 * m + 1]);
        const int row = lane / 8 % 2 * 8;
        const int column = block + lane / 16 * 8;
        store_matrices<Transposed>(store_buffer + ((Transposed ? column : row) + lane % 8) * pitch +
                                       (Transposed ? row : column) * 2,
                                   pairs);
      }
      __syncwarp();
#pragma unroll
      for (int v = lane; v < lane + 128; v += 32) {
        const std::byte* from = staged + v / vectors_per_line * pitch + v % vectors_per_line * 16;
        const int line = (Transposed ? left : 16 * warp) + v / vectors_per_line;
        const int at = (Transposed ? 16 * warp : left) + v % vectors_per_line * 8;
        if (line >= line_count || at >= length) continue;
        std::byte* to = lines.data + line * lines.stride[0] + at * lines.stride[1];
        if (whole_vectors) {
          assign(*reinterpret_cast<Vec128*>(to), *reinterpret_cast<const Vec128*>(from));
        } else {
          copy_row_slowly(to, lines.stride[1], from, min(8, length - at));
        }
      }
      __syncwarp();
    }
  }

  __device__ static void copy_row_slowly(std::byte* to, std::int64_t stride, const std::byte* from,
                                         int count) {
    using Bits = Raw<std::uint16_t>;
#pragma unroll 1
    for (int e = 0; e < count; ++e)
      *reinterpret_cast<Bits*>(to + e * stride) = reinterpret_cast<const Bits*>(from)[e];
  }

  float m_accumulators[128] = {};
};

}  // namespace Irida::Impl::Hopper
