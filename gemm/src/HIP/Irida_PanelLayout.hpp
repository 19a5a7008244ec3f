#pragma once

// How a panel of an operand lies in the LDS, and how a wave reads its fragments from there.
//
// A panel keeps the operand's layout, and is written in the order of the lanes, 16 bytes each. That
// has no bank conflicts, and is all that a load straight to the LDS can do. So the permutations
// that keep the reads free of conflicts are applied to the addresses in memory.
//
// A fragment is the 16 rows that one matrix instruction takes. With F fragments, a wave's row
// F s + f is in slot s of fragment f. A lane thus has F adjacent rows. It reads them together if
// they are contiguous in the operand, and in any layout it gets adjacent elements of the result.
//
// A chunk is 16 bytes' worth of K. Lanes 16 c to 16 c + 15 read chunk c. Which k a lane's values
// stand for does not matter, as long as both operands agree on it.

#include <HIP/Irida_Targets.hpp>
#include <impl/mainloop/Irida_MainLoop.hpp>

namespace Irida::Impl {

struct PanelPosition {
  int row;
  int k;
};

/// The panel has Rows rows and Chunks chunks, and a wave takes Fragments fragments from it.
template <class Element, class Instructions, int Rows, int Chunks, int Fragments>
class PanelLayout {
 public:
  using T = Element;
  using Wave = Instructions;
  static constexpr int chunk_k = 16 / sizeof(T);
  static constexpr int depth = Chunks * chunk_k;
  static constexpr int vectors = Rows * Chunks;
  static constexpr int bytes = 16 * vectors;
  /// The swizzles repeat after this many vectors.
  static constexpr int period = 256;

  /// FP8 is read along K only.
  KOKKOS_FORCEINLINE_FUNCTION static bool reads_along_k(const Matrix& operand) {
    return is_fp8<T> || Wave::uniform(is_k_major(operand) ? 1 : 0) != 0;
  }

  /// The first element of the panel's `vector`th 16 bytes. For a multiple of `period` plus a
  /// smaller number, it is the sum of their two positions.
  KOKKOS_FORCEINLINE_FUNCTION static PanelPosition position_of(bool k_major, int vector) {
    if (k_major) {
      const int slot = vector / Chunks % 16;
      const int fragment = vector / Chunks / 16;
      return {.row = (fragment / Fragments * 16 + slot) * Fragments + fragment % Fragments,
              .k = (vector % Chunks ^ chunk_swizzle(slot)) * chunk_k};
    }
    const int k = 16 * vector / line_bytes;
    return {.row = line_swizzle(16 * vector % line_bytes, k / chunk_k) / int{sizeof(T)}, .k = k};
  }

  /// For a lane of the wave whose rows start at `first_row` of the panel.
  KOKKOS_FORCEINLINE_FUNCTION PanelLayout(const Matrix& operand, int first_row, int lane)
      : m_k_major(reads_along_k(operand)) {
    const int slot = lane % 16;
    const int chunk = lane / 16;
    const int in_line = (first_row + slot * Fragments) * int{sizeof(T)};
    m_offset = m_k_major ? 16 * ((first_row + slot) * Chunks + (chunk ^ chunk_swizzle(slot)))
                         : chunk * chunk_k * line_bytes + line_swizzle(in_line, chunk);
  }

  /// Reads as many chunks as fill the fragments. Only FP8 can be read a few fragments at a time.
  template <int Size, int Count>
  KOKKOS_FORCEINLINE_FUNCTION void read(Words<Size> (&fragments)[Count], const std::byte* panel,
                                        int first_chunk = 0, int first_fragment = 0) const {
    if constexpr (!is_fp8<T>) {
      if (!m_k_major) return read_along_rows(fragments, panel, first_chunk);
    }
    IRIDA_IMPL_UNROLL(2)
    for (int word = 0; word < Size; word += 4) {
      const std::byte* first = panel + (m_offset ^ 16 * chunk_of(first_chunk, word));
      IRIDA_IMPL_UNROLL(8)
      for (int f = 0; f < Count; ++f) {
        const auto read = Wave::template read_lds<4>(first + (first_fragment + f) * 256 * Chunks);
        for (int w = 0; w < 4; ++w) fragments[f].at[word + w] = read.at[w];
      }
    }
  }

 private:
  // If the operand is not K-major: the bytes of one k, and a lane's part of them.
  static constexpr int line_bytes = Rows * sizeof(T);
  static constexpr int lane_bytes = Fragments * sizeof(T);

  /// Rows that start in the same bank have their chunks in different orders.
  KOKKOS_FORCEINLINE_FUNCTION static int chunk_swizzle(int slot) {
    return slot / (Wave::bank_row_bytes / (16 * Chunks)) % Chunks;
  }

  /// Where a byte of a line goes, and also where it comes from. If 16 lanes read less than all
  /// banks, the LDS serves those of the next chunk with them, so that chunk's bytes move aside. If
  /// a lane needs two reads, lanes that start in the same bank take them in opposite orders.
  KOKKOS_FORCEINLINE_FUNCTION static int line_swizzle(int byte, int chunk) {
    if constexpr (lane_bytes < 16) return byte ^ chunk % 2 * 16 * lane_bytes;
    if constexpr (lane_bytes > 16) return byte ^ byte / Wave::bank_row_bytes % 2 * 16;
    return byte;
  }

  /// The chunk that the first 16 lanes have in a fragment's `word`.
  KOKKOS_FORCEINLINE_FUNCTION static int chunk_of(int first_chunk, int word) {
    return first_chunk + word / 4 * (Wave::lanes / 16);
  }

  KOKKOS_FORCEINLINE_FUNCTION Words<lane_bytes / 4> read_line(const std::byte* panel, int k) const {
    constexpr int size = min(lane_bytes / 4, 4);
    Words<lane_bytes / 4> line;
    for (int word = 0; word < lane_bytes / 4; word += size) {
      const auto read =
          Wave::template read_lds<size>(panel + (m_offset ^ 4 * word) + k * line_bytes);
      for (int w = 0; w < size; ++w) line.at[word + w] = read.at[w];
    }
    return line;
  }

  /// Transposes in registers, which takes one instruction for each register.
  template <int Size>
  KOKKOS_FORCEINLINE_FUNCTION void read_along_rows(Words<Size> (&fragments)[Fragments],
                                                   const std::byte* panel, int first_chunk) const {
    constexpr int element_words = max<int>(sizeof(T) / 4, 1);
    // The lines take registers beside the fragments. Where those are short, half a chunk is read at
    // a time.
    constexpr int batch_words = Wave::loads_to_lds && sizeof(T) != 4 ? 4 : 2;
    constexpr int batch_k = batch_words * chunk_k / 4;
    IRIDA_IMPL_UNROLL(4)
    for (int first_word = 0; first_word < Size; first_word += batch_words) {
      const int first_k = (4 * chunk_of(first_chunk, first_word) + first_word % 4) * chunk_k / 4;
      Words<lane_bytes / 4> lines[batch_k];
      IRIDA_IMPL_UNROLL(8)
      for (int k = 0; k < batch_k; ++k) lines[k] = read_line(panel, first_k + k);
      // Otherwise the compiler saves registers by waiting for each read before it makes the next.
      Wave::keep_order();
      IRIDA_IMPL_UNROLL(32)
      for (int n = 0; n < batch_words * Fragments; ++n) {
        const int w = n / Fragments, f = n % Fragments;
        std::uint32_t& word = fragments[f].at[first_word + w];
        if constexpr (sizeof(T) == 2) {
          const std::uint32_t first = lines[2 * w].at[f / 2], second = lines[2 * w + 1].at[f / 2];
          word = f % 2 == 0 ? Wave::lower_halves(first, second) : Wave::upper_halves(first, second);
        } else {
          word = lines[w / element_words].at[f * element_words + w % element_words];
        }
      }
      Wave::keep_order();
    }
  }

  bool m_k_major;
  int m_offset;
};

}  // namespace Irida::Impl
