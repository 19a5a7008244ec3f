#pragma once

// The portable main loop for a GPU. While a team multiplies one pair of panels from team memory,
// the next pair is on its way to registers.

#include <impl/mainloop/Irida_PanelReader.hpp>

namespace Irida::Impl {

/// Panels lie in team memory depth by depth, with this much padding against bank conflicts.
template <class T>
inline constexpr int panel_padding = sizeof(T) == 2 ? 8 : 4;

/// A thread's part of a tile, summed with plain multiply-adds: blocks of 4 by 4, 64 apart.
template <class T>
class ScalarSums {
 public:
  static constexpr int tile_rows = 128;
  static constexpr int tile_columns = sizeof(T) == 8 ? 128 : 256;
  static constexpr int depth = sizeof(T) == 2 ? 16 : 8;

  /// A warp's threads are 4 by 8, so that it reads 128 different bytes of each panel at most.
  KOKKOS_FORCEINLINE_FUNCTION explicit ScalarSums(int thread)
      : m_row(thread / 64 * 16 + thread % 32 / 8 * 4),
        m_column(thread / 32 % 2 * 32 + thread % 8 * 4) {}

  KOKKOS_FORCEINLINE_FUNCTION void add(const T* x, const T* y) {
    IRIDA_IMPL_UNROLL(depth)
    for (int k = 0; k < depth; ++k) {
      SumOf<T> a[rows];
      SumOf<T> b[columns];
      read(a, x + k * (tile_rows + panel_padding<T>)+m_row);
      read(b, y + k * (tile_columns + panel_padding<T>)+m_column);
      IRIDA_IMPL_UNROLL(rows)
      for (int i = 0; i < rows; ++i) {
        IRIDA_IMPL_UNROLL(columns)
        for (int j = 0; j < columns; ++j) m_sums[i][j] += a[i] * b[j];
      }
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void store(const Matrix& out, double alpha) const {
    IRIDA_IMPL_UNROLL(rows)
    for (int i = 0; i < rows; ++i) {
      IRIDA_IMPL_UNROLL(columns)
      for (int j = 0; j < columns; ++j)
        store_sum<T>(out, m_row + spread(i), m_column + spread(j), alpha, m_sums[i][j]);
    }
  }

 private:
  static constexpr int rows = tile_rows / 16;
  static constexpr int columns = tile_columns / 16;

  struct __attribute__((may_alias, aligned(sizeof(T) == 2 ? 8 : 16))) Four {
    T at[4];
  };

  KOKKOS_FORCEINLINE_FUNCTION static constexpr int spread(int i) { return i / 4 * 64 + i % 4; }

  template <int Count>
  KOKKOS_FORCEINLINE_FUNCTION static void read(SumOf<T> (&values)[Count], const T* from) {
    for (int i = 0; i < Count; i += 4) {
      const Four four = *reinterpret_cast<const Four*>(from + spread(i));
      for (int e = 0; e < 4; ++e) values[i + e] = static_cast<SumOf<T>>(four.at[e]);
    }
  }

  int m_row;
  int m_column;
  SumOf<T> m_sums[rows][columns] = {};
};

template <class T>
struct TiledLoop {
  using Sums = ScalarSums<T>;
  static constexpr int threads = 256;
  static constexpr int tile_rows = Sums::tile_rows;
  static constexpr int tile_columns = Sums::tile_columns;
  static constexpr int x_pitch = tile_rows + panel_padding<T>;
  static constexpr int y_pitch = tile_columns + panel_padding<T>;
  static constexpr int pair_size = Sums::depth * (x_pitch + y_pitch);
  static constexpr std::size_t memory_bytes = 2 * sizeof(T) * pair_size;
  static constexpr bool has_feeder = false;

  std::byte* memory;

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void multiply(const Team& team, const Product& product,
                                            std::int64_t top, std::int64_t left,
                                            const Matrix& out) const {
    const int thread = workers_of(team).index;
    PanelReader<T, tile_rows, Sums::depth, threads> x(product.x, top, thread);
    PanelReader<T, tile_columns, Sums::depth, threads> y(product.y, left, thread);
    const auto x_panel = [&](int step) {
      return reinterpret_cast<T*>(memory) + (step & 1) * pair_size;
    };
    const auto y_panel = [&](int step) { return x_panel(step) + Sums::depth * x_pitch; };
    const auto publish_panels = [&](int step) {
      x.template store<false>([&](int row, int k) { return x_panel(step) + k * x_pitch + row; });
      y.template store<false>([&](int row, int k) { return y_panel(step) + k * y_pitch + row; });
      team.team_barrier();
    };

    Sums sums(thread);
    x.load();
    y.load();
    publish_panels(0);
    const int steps = divide_up(product.depth(), Sums::depth);
    IRIDA_IMPL_UNROLL(1)
    for (int step = 0; step < steps; ++step) {
      x.load();
      y.load();
      sums.add(x_panel(step), y_panel(step));
      publish_panels(step + 1);
    }
    sums.store(out, product.alpha);
  }
};

}  // namespace Irida::Impl
