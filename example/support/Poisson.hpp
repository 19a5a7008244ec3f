#pragma once

// The matrix of a Poisson problem on a square grid, with its rows split among the ranks.

#include <Irida.hpp>

#include <cstdint>
#include <map>
#include <vector>

namespace Poisson {

using Vector = Kokkos::View<double*>;

/// The examples solve for this.
KOKKOS_INLINE_FUNCTION double solution_at(int row) {
  return 2 + Kokkos::sin(0.37 * row);
}

struct Entry {
  int column;
  double value;  ///< 0 where the boundary cuts the stencil off
};

/// Entry `n` of the five in a row. Rows and columns are numbered over all ranks.
KOKKOS_INLINE_FUNCTION Entry entry_of(int edge, int row, int n) {
  const int down = (n - 2) / 2, across = (n - 2) % 2;
  const int i = row / edge + down, j = row % edge + across;
  if (i < 0 || i >= edge || j < 0 || j >= edge) return {row, 0};
  return {i * edge + j, n == 2 ? 4.0 : -1.0};
}

/// This rank's rows, in the compressed sparse row format.
struct Matrix {
  int edge;   ///< of the grid
  int first;  ///< of the rows
  int rows;
  Kokkos::View<int*> starts, columns;
  Kokkos::View<double*> values;

  KOKKOS_FUNCTION double row_times(int row, const Vector& v) const {
    double sum = 0;
    for (int k = starts(row); k < starts(row + 1); ++k) sum += values(k) * v(columns(k));
    return sum;
  }

  /// The row times the solution. It uses no ghosts, so with wrong ones a solver finds another.
  KOKKOS_FUNCTION double right_side(int row) const {
    double sum = 0;
    for (int n = 0; n < 5; ++n) {
      const Entry entry = entry_of(edge, first + row, n);
      sum += entry.value * solution_at(entry.column);
    }
    return sum;
  }
};

template <class T>
Kokkos::View<T*> on_device(const std::vector<T>& values) {
  Kokkos::View<T*> view("matrix", values.size());
  Kokkos::deep_copy(view, Kokkos::View<const T*, Kokkos::HostSpace>(values.data(), values.size()));
  return view;
}

/// This rank's own entries are the first columns, and each import adds one after them.
inline Matrix assemble(int edge, int rank, int size, std::vector<Irida::Import>& imports) {
  const auto first_row_of = [&](int r) {
    return static_cast<int>(std::int64_t{edge} * edge * r / size);
  };
  const int first = first_row_of(rank), rows = first_row_of(rank + 1) - first;
  std::map<int, int> ghosts;
  const auto column_of = [&](int global) {
    if (global >= first && global < first + rows) return global - first;
    const auto [ghost, is_new] = ghosts.try_emplace(global, rows + static_cast<int>(ghosts.size()));
    int owner = 0;
    while (first_row_of(owner + 1) <= global) ++owner;
    if (is_new)
      imports.push_back({.rank = owner, .from = global - first_row_of(owner), .to = ghost->second});
    return ghost->second;
  };

  std::vector<int> starts{0}, columns;
  std::vector<double> values;
  for (int row = first; row < first + rows; ++row) {
    for (int n = 0; n < 5; ++n) {
      const Entry entry = entry_of(edge, row, n);
      if (entry.value == 0) continue;
      columns.push_back(column_of(entry.column));
      values.push_back(entry.value);
    }
    starts.push_back(static_cast<int>(columns.size()));
  }
  return {edge, first, rows, on_device(starts), on_device(columns), on_device(values)};
}

}  // namespace Poisson
