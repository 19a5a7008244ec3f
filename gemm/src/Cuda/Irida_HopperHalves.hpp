#pragma once

// The main loop for 16-bit products with wgmma, which reads the stages by itself. Four warps have
// 64 rows.

#include <Cuda/Irida_HopperStores.hpp>

namespace Irida::Impl::Hopper {

template <class Types>
class HalfLoop {
  using T = typename Types::Input;

 public:
  __device__ __forceinline__ static void multiply(StageRing& ring, int steps,
                                                  const Product& product, const Matrix& out) {
    if (is_thin<T>(out.extent[0]) && warp_group() == 1) return skip_stages(ring, steps);
    WgmmaSums sums = {};
    with_layouts(product, [&]<bool AAcrossK, bool BAcrossK>() {
      add<AAcrossK, BAcrossK>(sums, ring, steps);
    });
    store_wgmma_sums<Types>(sums, ring, product, out);
  }

 private:
  static constexpr int box_bytes = box<T> * line_bytes;

  template <bool AAcrossK, bool BAcrossK>
  __device__ __forceinline__ static void add(WgmmaSums& sums, StageRing& ring, int steps) {
    const bool leads_warp = threadIdx.x % 32 == 0;
    const std::uint32_t own_box = warp_group() * box_bytes;
    std::uint32_t previous = 0;
    pin(sums);
#pragma unroll 1
    for (int step = 0; step < steps; ++step, ring.advance()) {
      await_phase(ring.full(), ring.lap());
      const std::uint32_t stage = same_in_warp(ring.data());
      const std::uint64_t a = matrix_descriptor(stage + own_box, box_bytes);
      const std::uint64_t b = matrix_descriptor(stage + b_offset, box_bytes);
      begin_products();
#pragma unroll
      for (int k = 0; k < box<T>; k += 16) {
        // Addresses in a descriptor count 16 bytes.
        start_product<T, AAcrossK, BAcrossK>(sums, a + (AAcrossK ? k * 8 : k / 8),
                                             b + (BAcrossK ? k * 8 : k / 8));
      }
      commit_products();
      await_products<1>();
      if (step > 0 && leads_warp) arrive(previous);
      previous = ring.empty();
    }
    await_products<0>();
    pin(sums);
    if (steps > 0 && leads_warp) arrive(previous);
  }
};

}  // namespace Irida::Impl::Hopper
