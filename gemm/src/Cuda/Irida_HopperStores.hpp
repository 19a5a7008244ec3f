#pragma once

// Stores the accumulators of wgmma. A warp has 16 rows of a tile, and all 256 of its columns.

#include <Cuda/Irida_HopperRing.hpp>

namespace Irida::Impl::Hopper {

using WgmmaSums = float[128];

/// Rounds to 16 bits, and makes whole vectors in shared memory. `lines` is the tile, or its
/// transpose if Transposed.
template <class Output, bool Transposed>
__device__ __forceinline__ void store_halves(const WgmmaSums& sums, const StageRing& ring,
                                             float alpha, const Matrix& lines) {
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
  for (int left = 0; left < 256; left += 64) {
#pragma unroll
    for (int block = 0; block < 64; block += 16) {
      const float* eight = sums + (left + block) / 2;
      std::uint32_t pairs[4];
#pragma unroll
      for (int m = 0; m < 4; ++m)
        pairs[m] = round_pair<Output>(alpha * eight[2 * m], alpha * eight[2 * m + 1]);
      const int row = lane / 8 % 2 * 8;
      const int column = block + lane / 16 * 8;
      store_matrices<Transposed>(store_buffer + ((Transposed ? column : row) + lane % 8) * pitch +
                                     (Transposed ? row : column) * 2,
                                 pairs);
    }
    __syncwarp();
    if (whole_vectors) {
#pragma unroll
      for (int v = lane; v < lane + 128; v += 32) {
        const std::byte* from = staged + v / vectors_per_line * pitch + v % vectors_per_line * 16;
        const int line = (Transposed ? left : 16 * warp) + v / vectors_per_line;
        const int at = (Transposed ? 16 * warp : left) + v % vectors_per_line * 8;
        if (line < line_count && at < length)
          assign(element_at<Vec128>(lines, line, at), *reinterpret_cast<const Vec128*>(from));
      }
    } else {
      using Bits = Raw<std::uint16_t>;
      constexpr int per_line = 8 * vectors_per_line;
#pragma unroll 4
      for (int e = lane; e < 1024; e += 32) {
        const int line = (Transposed ? left : 16 * warp) + e / per_line;
        const int at = (Transposed ? 16 * warp : left) + e % per_line;
        if (line < line_count && at < length) {
          element_at<Bits>(lines, line, at) =
              reinterpret_cast<const Bits*>(staged + e / per_line * pitch)[e % per_line];
        }
      }
    }
    __syncwarp();
  }
}

/// In either layout, a warp's store of floats fills whole sectors of 32 bytes.
__device__ __forceinline__ void store_floats(const WgmmaSums& sums, float alpha,
                                             const Matrix& out) {
  const int top = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
  const int left = threadIdx.x % 4 * 2;
  const int rows = static_cast<int>(out.extent[0]) - top;
  const int columns = static_cast<int>(out.extent[1]) - left;
  std::byte* first = out.data + top * out.stride[0] + left * out.stride[1];
#pragma unroll
  for (int column = 0; column < 256; column += 8, first += 8 * out.stride[1]) {
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      if (e / 2 * 8 < rows && column + e % 2 < columns)
        *reinterpret_cast<float*>(first + e / 2 * 8 * out.stride[0] + e % 2 * out.stride[1]) =
            alpha * sums[column / 2 + e];
    }
  }
}

template <class Types>
__device__ __forceinline__ void store_wgmma_sums(const WgmmaSums& sums, const StageRing& ring,
                                                 const Product& product, const Matrix& out) {
  const auto alpha = static_cast<float>(product.alpha);
  with_real_type(typename Types::Outputs(), product.output,
                 [&]<class Output>(std::type_identity<Output>) {
                   if constexpr (std::is_same_v<Output, float>) {
                     store_floats(sums, alpha, out);
                   } else if (out.stride[0] < out.stride[1]) {
                     store_halves<Output, true>(sums, ring, alpha, transposed(out));
                   } else {
                     store_halves<Output, false>(sums, ring, alpha, out);
                   }
                 });
}

}  // namespace Irida::Impl::Hopper
