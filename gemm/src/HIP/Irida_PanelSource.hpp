#pragma once

// Where in memory a thread finds its part of an operand's panels.

#include <HIP/Irida_PanelLayout.hpp>

namespace Irida::Impl {

/// Whether the 128 lines that a step of a panel has at most lie within the range of a buffer load.
KOKKOS_FORCEINLINE_FUNCTION bool suits_buffer_loads(const Matrix& operand) {
  return max(operand.stride[0], operand.stride[1]) < BufferAddress::range / 128;
}

/// Address is BufferAddress or GlobalAddress. Past the operand's edges it stands for zeros.
template <class Layout, class Address>
class PanelSource {
  using Wave = typename Layout::Wave;
  static constexpr int threads = group_threads<Wave>;

 public:
  /// A thread's load `n` brings vector `n * threads + thread` of the panel.
  static constexpr int loads = Layout::vectors / threads;

  KOKKOS_FORCEINLINE_FUNCTION PanelSource(const Matrix& operand, std::int64_t top, int thread)
      : m_k_major(Layout::reads_along_k(operand)),
        m_row_stride(static_cast<Offset>(operand.stride[0])),
        m_k_stride(static_cast<Offset>(operand.stride[1])),
        m_panel(operand.data + top * operand.stride[0]),
        m_left{static_cast<int>(operand.extent[0] - top), static_cast<int>(operand.extent[1])} {
    for (int n = 0; n < loads_per_period; ++n)
      m_mine[n] = Layout::position_of(m_k_major, n * threads + thread);
  }

  /// Of load `n`, in the panel that is `ahead` of the present one.
  KOKKOS_FORCEINLINE_FUNCTION Address address(int n, int ahead = 0) const {
    const PanelPosition mine = m_mine[n % loads_per_period];
    PanelPosition shift = Layout::position_of(m_k_major, n / loads_per_period * Layout::period);
    shift.k += ahead * Layout::depth;
    // Otherwise the compiler adds each shift to `mine` ahead of the loop, in a register of its own.
    const bool has_row = mine.row < Wave::uniform(m_left.row - shift.row);
    const bool has_k = mine.k < Wave::uniform(m_left.k - shift.k);
    const bool is_inside = has_row && has_k;
    if constexpr (uses_buffer) {
      return {m_panel, offset_of(shift), is_inside ? offset_of(mine) : BufferAddress::range};
    } else {
      return {m_panel + offset_of(shift) + offset_of(mine), is_inside};
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void advance(int panels) {
    const int k = panels * Layout::depth;
    m_panel += k * m_k_stride;
    m_left.k -= k;
  }

 private:
  static constexpr int loads_per_period = Layout::period / threads;
  static constexpr bool uses_buffer = std::is_same_v<Address, BufferAddress>;
  using Offset = std::conditional_t<uses_buffer, std::uint32_t, std::int64_t>;

  KOKKOS_FORCEINLINE_FUNCTION Offset offset_of(PanelPosition at) const {
    return at.row * m_row_stride + at.k * m_k_stride;
  }

  bool m_k_major;
  Offset m_row_stride;
  Offset m_k_stride;
  const std::byte* m_panel;
  PanelPosition m_left;  ///< the rows and the k from the panel's start to the operand's edges
  PanelPosition m_mine[loads_per_period];
};

}  // namespace Irida::Impl
