#pragma once

// The pipeline whose loads pass through registers: gfx90a, gfx942 and gfx1250.
//
// A step of a whole tile, 128 bytes of every row, would fill all 64 KiB of the LDS of the first
// two, of which Kokkos and the transfers need 6 KiB. So threads load whole steps, and hold them in
// registers, while the LDS has panels of half a step, in 48 KiB:
//
// - A has two buffers. Memory stage i reads panels i and writes panels i + 1 in the other buffer.
// - B has one, since only one group reads each of its two panels. The other group writes the next
//   panel there while the reader multiplies. In its memory stage i, the first group thus writes the
//   second's panel i, and the second group the first's panel i + 1.
//
// A stage waits for its LDS accesses at its end, and for its loads only where the next one needs
// them.

#include <HIP/Irida_WaveSums.hpp>

namespace Irida::Impl {

template <class Shape>
class RegisterPipeline {
  using Wave = typename Shape::Wave;
  using ALayout = typename Shape::template ALayout<4>;
  using BLayout = typename Shape::template BLayout<4>;
  using Filter = FnuzFilter<typename Shape::T>;
  static constexpr int a_buffer_bytes = Shape::a_panels * ALayout::bytes;

  /// A thread's part of the two panels of a step.
  template <class Layout>
  class HeldStep {
   public:
    KOKKOS_FORCEINLINE_FUNCTION HeldStep(const Matrix& operand, std::int64_t top, int thread)
        : m_source(operand, top, thread) {}

    /// The two halves of a cache line are asked for one straight after the other.
    KOKKOS_FORCEINLINE_FUNCTION void load() {
      IRIDA_IMPL_UNROLL(4)
      for (int n = 0; n < Source::loads; ++n) {
        m_even[n] = Wave::load(m_source.address(n, 0));
        m_odd[n] = Wave::load(m_source.address(n, 1));
      }
      m_source.advance(2);
    }

    KOKKOS_FORCEINLINE_FUNCTION void write(std::byte* to, bool is_odd, Filter& filter) const {
      IRIDA_IMPL_UNROLL(4)
      for (int n = 0; n < Source::loads; ++n) {
        Words<4> words;
        for (int w = 0; w < 4; ++w) {
          const std::uint32_t even = m_even[n].at[w], odd = m_odd[n].at[w];
          words.at[w] = is_odd ? odd : even;
          if constexpr (Shape::reads_as_fnuz) words.at[w] = filter(words.at[w]);
        }
        Wave::write_lds(to + 16 * n * group_threads<Wave>, words);
      }
    }

   private:
    using Source = PanelSource<Layout, typename Shape::Address>;
    Source m_source;
    Words<4> m_even[Source::loads];
    Words<4> m_odd[Source::loads];
  };

 public:
  static constexpr std::size_t memory_bytes = 2 * (a_buffer_bytes + BLayout::bytes);

  /// Returns false, in all threads, if the matrix cores have misread a value.
  KOKKOS_FORCEINLINE_FUNCTION static bool run(const Shape& place, std::byte* memory,
                                              const Product& product, std::int64_t top,
                                              std::int64_t left, WaveSums<Shape>& sums) {
    const bool is_second = place.group == 1;
    const int a_panel = place.group % Shape::a_panels;
    const int b_panel = 1 - place.group;
    HeldStep<ALayout> a_held(product.a, top + a_panel * Shape::a_panel_rows, place.thread);
    HeldStep<BLayout> b_held(product.b, left + b_panel * Shape::b_panel_rows, place.thread);
    std::byte* b_memory = memory + 2 * a_buffer_bytes;
    std::byte* a_to = memory + a_panel * ALayout::bytes + 16 * place.thread;
    std::byte* b_to = b_memory + b_panel * BLayout::bytes + 16 * place.thread;
    const std::byte* a_from = memory + place.top / Shape::a_panel_rows * ALayout::bytes;
    const std::byte* b_from = b_memory + place.group * BLayout::bytes;
    const ALayout a_layout(product.a, place.top % Shape::a_panel_rows, place.lane);
    const BLayout b_layout(product.b, place.left, place.lane);
    Filter filter;

    a_held.load();
    b_held.load();
    a_held.write(a_to, false, filter);
    if (is_second) b_held.write(b_to, false, filter);
    Wave::wait_for_lds();
    Wave::barrier();
    if (is_second) Wave::barrier();

    const int panels = Wave::uniform(divide_up(product.k(), ALayout::depth));
    IRIDA_IMPL_UNROLL(1)
    for (int panel = 0; panel < panels; ++panel) {
      Wave::template set_priority<1>();
      const int buffer = panel % 2;
      const bool a_is_odd = buffer == 0;
      const bool b_is_odd = buffer != place.group;
      a_held.write(a_to + (1 - buffer) * a_buffer_bytes, a_is_odd, filter);
      b_held.write(b_to, b_is_odd, filter);
      Wave::keep_order();
      if (a_is_odd) a_held.load();
      if (b_is_odd) b_held.load();
      Words<256 / Wave::lanes> a[Shape::a_fragments];
      Words<256 / Wave::lanes> b[Shape::b_fragments];
      b_layout.read(b, b_from);
      a_layout.read(a, a_from + buffer * a_buffer_bytes);
      Wave::wait_for_lds();
      Wave::barrier();

      Wave::template set_priority<0>();
      IRIDA_IMPL_UNROLL(8)
      for (int j = 0; j < Shape::b_fragments; ++j) {
        // The last instructions hide the barrier's latency.
        if (j == Shape::b_fragments - 1) Wave::signal_barrier();
        sums.add(a, b[j], j);
      }
      Wave::wait_at_barrier();
    }
    if (!is_second) Wave::barrier();
    if constexpr (Shape::reads_as_fnuz) return Wave::all_in_team(filter.all_were_finite());
    return true;
  }
};

}  // namespace Irida::Impl
