#pragma once

// One thread's part in bringing an operand from memory, through its registers, into shared memory.

#include <impl/mainloop/Irida_MainLoop.hpp>
#include <impl/runtime/Irida_Combine.hpp>

namespace Irida::Impl {

/// Reads panels of Rows by PanelK elements, 16 bytes at a time, along whichever of the two is
/// contiguous. Past the operand's edges it gives zeros. A small panel leaves some threads idle.
template <class T, int Rows, int PanelK, int Threads>
class PanelReader {
 public:
  static constexpr int width = 16 / sizeof(T);

  KOKKOS_FORCEINLINE_FUNCTION PanelReader(const Matrix& operand, std::int64_t top, int thread)
      : m_is_idle(vectors * Threads > Rows * per_row && thread >= Rows * per_row),
        m_k_major(is_k_major(operand)),
        m_row(m_k_major ? thread / per_row : thread % per_column * width),
        m_k(m_k_major ? thread % per_row * width : thread / per_column),
        m_rows_left(static_cast<int>(operand.extent[0] - top) - m_row),
        m_k_left(static_cast<int>(operand.extent[1]) - m_k),
        m_next(operand.data + (top + m_row) * operand.stride[0] + m_k * operand.stride[1]),
        m_vector_step(row_of(1) * operand.stride[0] + k_of(1) * operand.stride[1]),
        m_panel_step(PanelK * operand.stride[1]) {}

  /// Starts to load the next panel.
  KOKKOS_FORCEINLINE_FUNCTION void load() {
    for (int v = 0; v < vectors; ++v) {
      assign(m_held[v], Vec128{0, 0});
      if (!m_is_idle && row_of(v) < m_rows_left && k_of(v) < m_k_left)
        assign(m_held[v], *reinterpret_cast<const Vec128*>(m_next + v * m_vector_step));
    }
    m_next += m_panel_step;
    m_k_left -= PanelK;
  }

  /// Converts it, and stores element (row, k) at panel[k * Pitch + row].
  template <int Pitch, class Stored>
  KOKKOS_FORCEINLINE_FUNCTION void store(Stored* panel) const {
    if (m_is_idle) return;
    Stored* first = panel + m_k * Pitch + m_row;
    if (std::is_same_v<Stored, T> && !m_k_major) {
      for (int v = 0; v < vectors; ++v)
        assign(*reinterpret_cast<Vec128*>(first + v * k_apart * Pitch), m_held[v]);
      return;
    }
    const bool k_major = std::is_same_v<Stored, T> || m_k_major;
    const int vector_step = k_major ? rows_apart : k_apart * Pitch;
    const int element_step = k_major ? Pitch : 1;
    for (int v = 0; v < vectors; ++v) {
      const auto values = Kokkos::bit_cast<Values<T, width>>(Vec128{m_held[v].low, m_held[v].high});
      IRIDA_IMPL_UNROLL(width)
      for (int e = 0; e < width; ++e)
        first[v * vector_step + e * element_step] = static_cast<Stored>(values.at[e]);
    }
  }

 private:
  static constexpr int per_row = PanelK / width;
  static constexpr int per_column = Rows / width;
  static constexpr int vectors = max(Rows * per_row / Threads, 1);
  static constexpr int rows_apart = Threads / per_row;
  static constexpr int k_apart = Threads / per_column;
  static_assert(Threads % per_row == 0 && Threads % per_column == 0);

  KOKKOS_FORCEINLINE_FUNCTION int row_of(int v) const { return m_k_major ? v * rows_apart : 0; }
  KOKKOS_FORCEINLINE_FUNCTION int k_of(int v) const { return m_k_major ? 0 : v * k_apart; }

  bool m_is_idle;
  bool m_k_major;
  int m_row;
  int m_k;
  int m_rows_left;
  int m_k_left;
  const std::byte* m_next;
  std::int64_t m_vector_step;
  std::int64_t m_panel_step;
  Vec128 m_held[vectors];
};

}  // namespace Irida::Impl
