#pragma once

// The pipeline that loads straight to the LDS: gfx950.
//
// The LDS holds two whole steps. A step has two memory stages, each followed by a matrix stage:
//
//   first memory stage    loads B of step i + 1; reads all of A, and half of B, of step i
//   second memory stage   loads A of step i + 2; reads the other half of B
//
// Each load has a whole step to arrive, and the waits leave the later ones in flight. A's buffer is
// free once both groups have had their first memory stage. Both load A, so they wait for it at the
// end of their second one, which for the later group is just in time. A group loads the panel of B
// that only it reads, and waits for that at the end of the step.

#include <HIP/Irida_WaveSums.hpp>

namespace Irida::Impl {

template <class Shape>
class DirectPipeline {
  using Wave = typename Shape::Wave;
  using ALayout = typename Shape::template ALayout<8>;
  using BLayout = typename Shape::template BLayout<8>;
  using ASource = PanelSource<ALayout, typename Shape::Address>;
  using BSource = PanelSource<BLayout, typename Shape::Address>;
  static constexpr int a_bytes = Shape::a_panels * ALayout::bytes;
  static constexpr int buffer_bytes = a_bytes + 2 * BLayout::bytes;

  /// The halves of B are those of its K. But one FP8 instruction takes all of that, so there they
  /// are those of its fragments.
  static constexpr int k_parts = is_fp8<typename Shape::T> ? 1 : 2;
  static constexpr int b_fragments = Shape::b_fragments * k_parts / 2;
  using Fragment = Words<8 / k_parts>;

  template <class Source>
  KOKKOS_FORCEINLINE_FUNCTION static void load(Source& source, std::byte* to, int step) {
    IRIDA_IMPL_UNROLL(4)
    for (int n = 0; n < Source::loads; ++n)
      Wave::load_to_lds(to + step % 2 * buffer_bytes + 16 * n * group_threads<Wave>,
                        source.address(n));
    source.advance(1);
  }

 public:
  static constexpr std::size_t memory_bytes = 2 * buffer_bytes;

  /// Returns true: these matrix cores read every value as it is meant.
  KOKKOS_FORCEINLINE_FUNCTION static bool run(const Shape& place, std::byte* memory,
                                              const Product& product, std::int64_t top,
                                              std::int64_t left, WaveSums<Shape>& sums) {
    const bool is_second = place.group == 1;
    const int a_panel = place.group % Shape::a_panels;
    ASource a_source(product.a, top + a_panel * Shape::a_panel_rows, place.thread);
    BSource b_source(product.b, left + place.group * Shape::b_panel_rows, place.thread);
    const std::byte* a_from = memory + place.top / Shape::a_panel_rows * ALayout::bytes;
    std::byte* b_from = memory + a_bytes + place.group * BLayout::bytes;
    std::byte* a_to = memory + a_panel * ALayout::bytes + 16 * Wave::lanes * place.wave;
    std::byte* b_to = b_from + 16 * Wave::lanes * place.wave;
    const ALayout a_layout(product.a, place.top % Shape::a_panel_rows, place.lane);
    const BLayout b_layout(product.b, place.left, place.lane);

    load(a_source, a_to, 0);
    load(b_source, b_to, 0);
    load(a_source, a_to, 1);
    Wave::template wait_for_loads_to_lds<ASource::loads>();
    Wave::barrier();
    if (is_second) Wave::barrier();

    const int steps = Wave::uniform(divide_up(product.k(), ALayout::depth));
    IRIDA_IMPL_UNROLL(1)
    for (int step = 0; step < steps; ++step) {
      const int buffer = step % 2 * buffer_bytes;
      Fragment a[k_parts][Shape::a_fragments];
      IRIDA_IMPL_UNROLL(2)
      for (int half = 0; half < 2; ++half) {
        const int k_part = half % k_parts;
        const int first_fragment = half / k_parts * b_fragments;
        Wave::template set_priority<1>();
        if (half == 0) {
          load(b_source, b_to, step + 1);
          IRIDA_IMPL_UNROLL(2)
          for (int part = 0; part < k_parts; ++part)
            a_layout.read(a[part], a_from + buffer, 4 * part);
        } else {
          load(a_source, a_to, step + 2);
        }
        Fragment b[b_fragments];
        b_layout.read(b, b_from + buffer, 4 * k_part, first_fragment);
        if (half == 1) Wave::template wait_for_loads_to_lds<BSource::loads + ASource::loads>();
        Wave::wait_for_lds();
        Wave::barrier();

        Wave::template set_priority<0>();
        IRIDA_IMPL_UNROLL(8)
        for (int j = 0; j < b_fragments; ++j) sums.add(a[k_part], b[j], first_fragment + j);
        Wave::keep_order();
        if (half == 1) Wave::template wait_for_loads_to_lds<ASource::loads>();
        Wave::barrier();
      }
    }
    // The last loads bring zeros from past the end of K, which must not land in the next tile.
    if (!is_second) Wave::barrier();
    Wave::template wait_for_loads_to_lds<0>();
    Wave::barrier();
    return true;
  }
};

}  // namespace Irida::Impl
