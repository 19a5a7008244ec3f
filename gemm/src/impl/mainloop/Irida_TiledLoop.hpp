#pragma once

// The portable main loop for a GPU. While a team multiplies one pair of panels from shared memory,
// the next pair is on its way to registers.

#include <impl/mainloop/Irida_PanelReader.hpp>

namespace Irida::Impl {

/// Panels lie in shared memory one k after the other, with this much padding against bank
/// conflicts.
template <class T>
inline constexpr int panel_padding = max<int>(16 / sizeof(T), 4);

/// A thread's part of a tile, summed with plain multiply-adds: blocks of 4 by 4, 64 apart.
template <class Types>
class ScalarAccumulators {
  using T = typename Types::Input;
  using Accumulator = typename Types::Accumulator;

 public:
  static constexpr int tile_rows = 128;
  /// So that a thread's accumulators fill 128 registers.
  static constexpr int tile_columns = 1024 / sizeof(Accumulator);
  static constexpr int panel_k = max<int>(32 / sizeof(T), 8);

  /// A warp's threads are 4 by 8, so that it reads 128 different bytes of each panel at most.
  KOKKOS_FORCEINLINE_FUNCTION explicit ScalarAccumulators(int thread)
      : m_row(thread / 64 * 16 + thread % 32 / 8 * 4),
        m_column(thread / 32 % 2 * 32 + thread % 8 * 4) {}

  KOKKOS_FORCEINLINE_FUNCTION void add(const T* a, const T* b) {
    IRIDA_IMPL_UNROLL(panel_k)
    for (int k = 0; k < panel_k; ++k) {
      Accumulator a_values[rows];
      Accumulator b_values[columns];
      read(a_values, a + k * (tile_rows + panel_padding<T>)+m_row);
      read(b_values, b + k * (tile_columns + panel_padding<T>)+m_column);
      IRIDA_IMPL_UNROLL(rows)
      for (int i = 0; i < rows; ++i) {
        IRIDA_IMPL_UNROLL(columns)
        for (int j = 0; j < columns; ++j) m_accumulators[i][j] += a_values[i] * b_values[j];
      }
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void store(const Matrix& out, double alpha) const {
    IRIDA_IMPL_UNROLL(rows)
    for (int i = 0; i < rows; ++i) {
      IRIDA_IMPL_UNROLL(columns)
      for (int j = 0; j < columns; ++j)
        store_result<typename Types::Output>(out, m_row + spread(i), m_column + spread(j), alpha,
                                             m_accumulators[i][j]);
    }
  }

 private:
  static constexpr int rows = tile_rows / 16;
  static constexpr int columns = tile_columns / 16;

  struct __attribute__((may_alias, aligned(min<std::size_t>(4 * sizeof(T), 16)))) Four {
    T at[4];
  };

  KOKKOS_FORCEINLINE_FUNCTION static constexpr int spread(int i) { return i / 4 * 64 + i % 4; }

  template <int Count>
  KOKKOS_FORCEINLINE_FUNCTION static void read(Accumulator (&values)[Count], const T* from) {
    for (int i = 0; i < Count; i += 4) {
      const Four four = *reinterpret_cast<const Four*>(from + spread(i));
      for (int e = 0; e < 4; ++e) values[i + e] = static_cast<Accumulator>(four.at[e]);
    }
  }

  int m_row;
  int m_column;
  Accumulator m_accumulators[rows][columns] = {};
};

template <class Types>
struct TiledLoop {
  using T = typename Types::Input;
  using Accumulators = ScalarAccumulators<Types>;
  static constexpr int threads = 256;
  static constexpr int tile_rows = Accumulators::tile_rows;
  static constexpr int tile_columns = Accumulators::tile_columns;
  static constexpr int a_pitch = tile_rows + panel_padding<T>;
  static constexpr int b_pitch = tile_columns + panel_padding<T>;
  static constexpr int pair_size = Accumulators::panel_k * (a_pitch + b_pitch);
  static constexpr std::size_t memory_bytes = 2 * sizeof(T) * pair_size;
  static constexpr bool has_feeder = false;

  std::byte* memory;

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void multiply(const Team& team, const Product& product,
                                            std::int64_t top, std::int64_t left,
                                            const Matrix& out) const {
    const int thread = workers_of(team).index;
    PanelReader<T, tile_rows, Accumulators::panel_k, threads> a(product.a, top, thread);
    PanelReader<T, tile_columns, Accumulators::panel_k, threads> b(product.b, left, thread);
    const auto a_panel = [&](int step) {
      return reinterpret_cast<T*>(memory) + (step & 1) * pair_size;
    };
    const auto b_panel = [&](int step) { return a_panel(step) + Accumulators::panel_k * a_pitch; };
    const auto publish_panels = [&](int step) {
      a.template store<false>([&](int row, int k) { return a_panel(step) + k * a_pitch + row; });
      b.template store<false>([&](int row, int k) { return b_panel(step) + k * b_pitch + row; });
      team.team_barrier();
    };

    Accumulators accumulators(thread);
    a.load();
    b.load();
    publish_panels(0);
    const int steps = divide_up(product.k(), Accumulators::panel_k);
    IRIDA_IMPL_UNROLL(1)
    for (int step = 0; step < steps; ++step) {
      a.load();
      b.load();
      accumulators.add(a_panel(step), b_panel(step));
      publish_panels(step + 1);
    }
    accumulators.store(out, product.alpha);
  }
};

}  // namespace Irida::Impl
