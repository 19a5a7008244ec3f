#pragma once

// The portable main loop for a GPU. While a team multiplies one pair of panels from shared memory,
// the next pair is on its way to registers.

#include <impl/mainloop/Irida_BFloatBits.hpp>
#include <impl/mainloop/Irida_PanelReader.hpp>

namespace Irida::Impl {

/// A thread's part of a tile, summed with plain multiply-adds: blocks of up to 4 by 4, 64 apart.
template <class Types, int TileRows>
class ScalarAccumulators {
  using T = typename Types::Input;
  using Accumulator = typename Types::Accumulator;

 public:
  /// What shared memory holds. FP8 is converted on its way there, once for all threads.
  using Stored = std::conditional_t<is_fp8<T>, BFloatBits, T>;
  /// So that a thread's accumulators of 128 rows fill 128 registers.
  static constexpr int tile_columns = 1024 / sizeof(Accumulator);
  static constexpr int panel_k = max<int>(32 / sizeof(Stored), 8);
  /// Panels lie in shared memory one k after the other, with padding against bank conflicts.
  static constexpr int padding = max<int>(16 / sizeof(Stored), 4);
  static constexpr int a_pitch = TileRows + padding;
  static constexpr int b_pitch = tile_columns + padding;
  static constexpr int pair_size = panel_k * (a_pitch + b_pitch);

  /// A warp's threads are 4 by 8, so that it reads 128 different bytes of each panel at most.
  KOKKOS_FORCEINLINE_FUNCTION explicit ScalarAccumulators(int thread)
      : m_row((thread / 64 * 4 + thread % 32 / 8) * min(TileRows / 16, 4)),
        m_column(thread / 32 % 2 * 32 + thread % 8 * 4) {}

  KOKKOS_FORCEINLINE_FUNCTION void add(const Stored* a, const Stored* b) {
    IRIDA_IMPL_UNROLL(8)
    for (int k = 0; k < panel_k; ++k) {
      Accumulator a_values[rows];
      Accumulator b_values[columns];
      read(a_values, a + k * a_pitch + m_row);
      read(b_values, b + k * b_pitch + m_column);
      IRIDA_IMPL_UNROLL(rows)
      for (int i = 0; i < rows; ++i) {
        IRIDA_IMPL_UNROLL(columns)
        for (int j = 0; j < columns; ++j) m_accumulators[i][j] += a_values[i] * b_values[j];
      }
    }
  }

  /// Registers cannot be indexed, so each pass stores the first row and moves the others up. That
  /// keeps the code short, and uses up the accumulators.
  KOKKOS_FORCEINLINE_FUNCTION void store(const Product& product, const Matrix& out) {
    IRIDA_IMPL_UNROLL(1)
    for (int i = 0; i < rows; ++i) {
      with_real_type(typename Types::Outputs(), product.output,
                     [&]<class Output>(std::type_identity<Output>) {
                       IRIDA_IMPL_UNROLL(columns)
                       for (int j = 0; j < columns; ++j)
                         store_result<Output>(out, m_row + spread(i), m_column + spread(j),
                                              product.alpha, m_accumulators[0][j]);
                     });
      IRIDA_IMPL_UNROLL(rows)
      for (int below = 1; below < rows; ++below) {
        IRIDA_IMPL_UNROLL(columns)
        for (int j = 0; j < columns; ++j) m_accumulators[below - 1][j] = m_accumulators[below][j];
      }
    }
  }

 private:
  static constexpr int rows = TileRows / 16;
  static constexpr int columns = tile_columns / 16;

  template <int Size>
  struct __attribute__((may_alias, aligned(min<std::size_t>(Size * sizeof(Stored), 16)))) Block {
    Stored at[Size];
  };

  KOKKOS_FORCEINLINE_FUNCTION static constexpr int spread(int i) { return i / 4 * 64 + i % 4; }

  template <int Count>
  KOKKOS_FORCEINLINE_FUNCTION static void read(Accumulator (&values)[Count], const Stored* from) {
    constexpr int size = min(Count, 4);
    for (int i = 0; i < Count; i += size) {
      const Block<size> block = *reinterpret_cast<const Block<size>*>(from + spread(i));
      for (int e = 0; e < size; ++e) values[i + e] = static_cast<Accumulator>(block.at[e]);
    }
  }

  int m_row;
  int m_column;
  Accumulator m_accumulators[rows][columns] = {};
};

template <class Types>
struct TiledLoop {
  static constexpr int threads = 256;
  static constexpr int tile_rows = 128;
  static constexpr int thin_rows = 32;
  using Whole = ScalarAccumulators<Types, tile_rows>;
  static constexpr int tile_columns = Whole::tile_columns;
  static constexpr std::size_t memory_bytes = 2 * sizeof(typename Whole::Stored) * Whole::pair_size;
  static constexpr bool has_feeder = false;
  static constexpr bool needs_k_major = false;

  std::byte* memory;

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void multiply(const Team& team, const Product& product,
                                            std::int64_t top, std::int64_t left,
                                            const Matrix& out) const {
    if (out.extent[0] <= thin_rows) {
      multiply_rows<thin_rows>(team, product, top, left, out);
    } else {
      multiply_rows<tile_rows>(team, product, top, left, out);
    }
  }

 private:
  template <int Rows, class Team>
  KOKKOS_FORCEINLINE_FUNCTION void multiply_rows(const Team& team, const Product& product,
                                                 std::int64_t top, std::int64_t left,
                                                 const Matrix& out) const {
    using T = typename Types::Input;
    using Accumulators = ScalarAccumulators<Types, Rows>;
    constexpr int panel_k = Accumulators::panel_k;
    const int thread = workers_of(team).index;
    PanelReader<T, Rows, panel_k, threads> a(product.a, top, thread);
    PanelReader<T, tile_columns, panel_k, threads> b(product.b, left, thread);
    const auto a_panel = [&](int step) {
      return reinterpret_cast<typename Accumulators::Stored*>(memory) +
             (step & 1) * Accumulators::pair_size;
    };
    const auto b_panel = [&](int step) { return a_panel(step) + panel_k * Accumulators::a_pitch; };

    Accumulators accumulators(thread);
    const int steps = divide_up(product.k(), panel_k);
    // Step -1 only brings the first panels.
    IRIDA_IMPL_UNROLL(1)
    for (int step = -1; step < steps; ++step) {
      a.load();
      b.load();
      if (step >= 0) accumulators.add(a_panel(step), b_panel(step));
      a.template store<Accumulators::a_pitch>(a_panel(step + 1));
      b.template store<Accumulators::b_pitch>(b_panel(step + 1));
      team.team_barrier();
    }
    accumulators.store(product, out);
  }
};

}  // namespace Irida::Impl
