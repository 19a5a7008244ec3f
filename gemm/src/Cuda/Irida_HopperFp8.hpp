#pragma once

// The main loop for FP8 with wgmma, which takes such operands only if they run along K.
//
// That instruction keeps only about 14 bits of its sums. So it sums just one stage, 128 products,
// and ordinary additions put the result in the accumulators. There are registers for half a tile of
// such results. While one group of four warps adds, the other keeps the tensor cores busy.

#include <Cuda/Irida_HopperStores.hpp>

namespace Irida::Impl::Hopper {

template <class Types>
class Fp8Loop {
  using T = typename Types::Input;

 public:
  __device__ __forceinline__ static void multiply(StageRing& ring, int steps,
                                                  const Product& product, const Matrix& out) {
    if (is_thin<T>(out.extent[0]) && warp_group() == 1) return skip_stages(ring, steps);
    const std::uint32_t own_rows = warp_group() * 64 * line_bytes;
    WgmmaSums sums = {};
    float of_stage[64] = {};
#pragma unroll 1
    for (int step = 0; step < steps; ++step, ring.advance()) {
      await_phase(ring.full(), ring.lap());
      const std::uint32_t stage = same_in_warp(ring.data());
      const std::uint64_t a = matrix_descriptor(stage + own_rows, 0);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const std::uint64_t b = matrix_descriptor(stage + b_offset + half * 128 * line_bytes, 0);
        pin(of_stage);
        begin_products();
        // Addresses in a descriptor count 16 bytes.
        start_fp8_product<T, false>(of_stage, a, b);
#pragma unroll
        for (int k = 32; k < box<T>; k += 32)
          start_fp8_product<T, true>(of_stage, a + k / 16, b + k / 16);
        commit_products();
        await_products<0>();
        pin(of_stage);
        if (half == 1 && threadIdx.x % 32 == 0) arrive(ring.empty());
#pragma unroll
        for (int n = 0; n < 64; ++n) sums[64 * half + n] += of_stage[n];
      }
    }
    store_wgmma_sums<Types>(sums, ring, product, out);
  }
};

}  // namespace Irida::Impl::Hopper
