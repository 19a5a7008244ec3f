#pragma once

// The main loop for FP8 with wgmma, which takes such operands only if they run along K.
//
// That instruction keeps only about 14 bits of its sums. So it sums just one stage, 128 products,
// and ordinary additions put the result in the accumulators. There are registers for half a tile of
// such results. The two groups of four warps take turns to start their products, so that one keeps
// the tensor cores busy while the other adds. Left alone, they would both add at the same time.

#include <Cuda/Irida_HopperStores.hpp>

namespace Irida::Impl::Hopper {

template <class Types>
class Fp8Loop {
  using T = typename Types::Input;

 public:
  __device__ __forceinline__ static void multiply(StageRing& ring, int steps,
                                                  const Product& product, const Matrix& out) {
    const std::uint32_t group = warp_group();
    const bool takes_turns = !is_thin<T>(out.extent[0]);
    if (!takes_turns && group == 1) return skip_stages(ring, steps);
    const std::uint32_t own_rows = group * 64 * line_bytes;
    WgmmaSums sums = {};
    float of_stage[64] = {};
#pragma unroll 1
    for (int step = 0; step < steps; ++step, ring.advance()) {
      await_phase(ring.full(), ring.lap());
      const std::uint64_t a = matrix_descriptor(ring.data() + own_rows, 0);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const std::uint64_t b =
            matrix_descriptor(ring.data() + b_offset + half * 128 * line_bytes, 0);
        const bool is_first = group == 0 && step == 0 && half == 0;
        const bool is_last = group == 1 && step == steps - 1 && half == 1;
        if (takes_turns && !is_first) await_turn(group);
        pin(of_stage);
        begin_products();
        // Addresses in a descriptor count 16 bytes.
        start_fp8_product<T, false>(of_stage, a, b);
#pragma unroll
        for (int k = 32; k < box<T>; k += 32)
          start_fp8_product<T, true>(of_stage, a + k / 16, b + k / 16);
        commit_products();
        if (takes_turns && !is_last) give_turn(1 - group);
        await_products<0>();
        pin(of_stage);
        if (half == 1 && threadIdx.x % 32 == 0) arrive(ring.empty());
#pragma unroll
        for (int n = 0; n < 64; ++n) sums[64 * half + n] += of_stage[n];
      }
    }
    store_wgmma_sums<Types>(sums, ring, product, out);
  }

 private:
  /// Barrier 0 is that of all threads, and barrier 1 that of the team.
  static constexpr std::uint32_t first_barrier = 2;

  __device__ __forceinline__ static void await_turn(std::uint32_t group) {
    asm volatile("bar.sync %0, 256;" ::"r"(first_barrier + group) : "memory");
  }
  __device__ __forceinline__ static void give_turn(std::uint32_t group) {
    asm volatile("bar.arrive %0, 256;" ::"r"(first_barrier + group) : "memory");
  }
};

}  // namespace Irida::Impl::Hopper
