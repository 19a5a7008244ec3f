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
    HalfSums of_stage = {};
    // Each group must be back with its next products before the other's have ended. So it waits for
    // the next stage while its own still run.
    const auto await_stage = [&] {
      await_phase(ring.full(), ring.lap());
      return ring.data();
    };
    std::uint32_t stage = steps > 0 ? await_stage() : 0;
#pragma unroll 1
    for (int step = 1; step <= steps; ++step) {
      stage = same_in_warp(stage);
      const std::uint64_t a = matrix_descriptor(stage + own_rows, 0);
      const std::uint64_t b = matrix_descriptor(stage + b_offset, 0);
      const std::uint32_t empty = ring.empty();
      start(of_stage, a, b);
      await_products<0>();
      add<0>(sums, of_stage);
      start(of_stage, a, b + 128 * line_bytes / descriptor_unit);
      ring.advance();
      if (step < steps) stage = await_stage();
      await_products<0>();
      if (threadIdx.x % 32 == 0) arrive(empty);
      add<1>(sums, of_stage);
    }
    store_wgmma_sums<Types>(sums, ring, product, out);
  }

 private:
  using HalfSums = float[64];
  /// Addresses in a descriptor count this many bytes.
  static constexpr int descriptor_unit = 16;

  __device__ __forceinline__ static void start(HalfSums& of_stage, std::uint64_t a,
                                               std::uint64_t b) {
    pin(of_stage);
    begin_products();
    start_fp8_product<T, false>(of_stage, a, b);
#pragma unroll
    for (int k = 32; k < box<T>; k += 32)
      start_fp8_product<T, true>(of_stage, a + k / descriptor_unit, b + k / descriptor_unit);
    commit_products();
  }

  template <int Which>
  __device__ __forceinline__ static void add(WgmmaSums& sums, HalfSums& of_stage) {
    pin(of_stage);
#pragma unroll
    for (int n = 0; n < 64; ++n) sums[64 * Which + n] += of_stage[n];
  }
};

}  // namespace Irida::Impl::Hopper
