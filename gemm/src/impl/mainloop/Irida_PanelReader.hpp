#pragma once

// One thread's part in bringing an operand from memory, through its registers, into team memory.

#include <impl/mainloop/Irida_MainLoop.hpp>
#include <impl/runtime/Irida_Combine.hpp>

namespace Irida::Impl {

/// Reads panels of Rows by Depth elements, 16 bytes at a time, along whichever of the two is
/// without gaps. Past the operand's edges it gives zeros.
template <class T, int Rows, int Depth, int Threads>
class PanelReader {
 public:
  static constexpr int width = 16 / sizeof(T);

  KOKKOS_FORCEINLINE_FUNCTION PanelReader(const Matrix& operand, std::int64_t top, int thread)
      : m_along_depth(runs_along_depth(operand)),
        m_row(m_along_depth ? thread / per_row : thread % per_column * width),
        m_depth(m_along_depth ? thread % per_row * width : thread / per_column),
        m_rows_left(static_cast<int>(operand.extent[0] - top) - m_row),
        m_depth_left(static_cast<int>(operand.extent[1]) - m_depth),
        m_next(operand.data + (top + m_row) * operand.stride[0] + m_depth * operand.stride[1]),
        m_between(row_of(1) * operand.stride[0] + depth_of(1) * operand.stride[1]),
        m_step(Depth * operand.stride[1]) {}

  /// Starts to load the next panel.
  KOKKOS_FORCEINLINE_FUNCTION void load() {
    for (int v = 0; v < vectors; ++v) {
      assign(m_held[v], Vec128{0, 0});
      if (row_of(v) < m_rows_left && depth_of(v) < m_depth_left)
        assign(m_held[v], *reinterpret_cast<const Vec128*>(m_next + v * m_between));
    }
    m_next += m_step;
    m_depth_left -= Depth;
  }

  /// Stores it with element (row, depth) at place(row, depth). Places have no gaps along the depth
  /// if PlacedAlongDepth, or else along the rows.
  template <bool PlacedAlongDepth, class Place>
  KOKKOS_FORCEINLINE_FUNCTION void store(const Place& place) const {
    if (m_along_depth == PlacedAlongDepth) {
      for (int v = 0; v < vectors; ++v) {
        T* first = place(m_row + (PlacedAlongDepth ? v * rows_apart : 0),
                         m_depth + (PlacedAlongDepth ? 0 : v * depth_apart));
        assign(*reinterpret_cast<Vec128*>(first), m_held[v]);
      }
      return;
    }
    for (int v = 0; v < vectors; ++v) {
      const auto values = Kokkos::bit_cast<Values<T, width>>(Vec128{m_held[v].low, m_held[v].high});
      for (int e = 0; e < width; ++e) {
        *place(m_row + (PlacedAlongDepth ? e : v * rows_apart),
               m_depth + (PlacedAlongDepth ? v * depth_apart : e)) = values.at[e];
      }
    }
  }

 private:
  static constexpr int per_row = Depth / width;
  static constexpr int per_column = Rows / width;
  static constexpr int vectors = Rows * per_row / Threads;
  static constexpr int rows_apart = Threads / per_row;
  static constexpr int depth_apart = Threads / per_column;
  static_assert(vectors > 0 && Threads % per_row == 0 && Threads % per_column == 0);

  KOKKOS_FORCEINLINE_FUNCTION int row_of(int v) const { return m_along_depth ? v * rows_apart : 0; }
  KOKKOS_FORCEINLINE_FUNCTION int depth_of(int v) const {
    return m_along_depth ? 0 : v * depth_apart;
  }

  bool m_along_depth;
  int m_row;
  int m_depth;
  int m_rows_left;
  int m_depth_left;
  const std::byte* m_next;
  std::int64_t m_between;
  std::int64_t m_step;
  Vec128 m_held[vectors];
};

}  // namespace Irida::Impl
