#pragma once

// What the stencil applications share: a cube of cells on each rank, and the exchange of its faces.

#include <apps/AppBench.hpp>
#include <support/MpiHalo.hpp>

#include <Irida_Halo.hpp>

#include <cstdint>
#include <functional>

namespace Perf {

/// Has one layer of ghosts on each side. Kernels index its data(), which suits either layout.
using Cube = Kokkos::View<double***>;

/// Owned cells of a Cube, divided into work items: a cell on a GPU, and a row on a CPU.
struct Cells {
  enum class Part {
    All,
    Interior,  ///< those that have no ghost beside them
    Shell      ///< the others
  };
  /// Offsets in the Cube's data.
  struct Run {
    int begin;
    int end;
  };

  int n;  ///< owned cells along an edge
  Part part = Part::All;

  Range items(const Exec& exec) const {
    if (part == Part::Shell) return {exec, 0, items_in_shell_rows() + 2 * (n - 2) * (n - 2)};
    const int edge = part == Part::All ? n : n - 2;
    return {exec, 0, edge * edge * items_in_row(edge)};
  }

  KOKKOS_FUNCTION Run operator[](int item) const {
    if (part == Part::Shell) return shell_run(item);
    const int first = part == Part::All ? 1 : 2;
    const int edge = part == Part::All ? n : n - 2;
    const int row = item / items_in_row(edge);
    return run_in_row(offset(first + row / edge, first + row % edge, first), edge, item);
  }

  /// The 7-point Laplacian of `u` at an offset.
  KOKKOS_FUNCTION double laplacian(const double* u, int cell) const {
    const int row = n + 2, plane = row * row;
    return u[cell - plane] + u[cell - row] + u[cell - 1] + u[cell + 1] + u[cell + row] +
           u[cell + plane] - 6 * u[cell];
  }

 private:
  KOKKOS_FUNCTION int offset(int plane, int row, int column) const {
    return (plane * (n + 2) + row) * (n + 2) + column;
  }
  KOKKOS_FUNCTION static int items_in_row(int length) { return on_gpu ? length : 1; }
  KOKKOS_FUNCTION static Run run_in_row(int start, int length, int item) {
    const int begin = start + item % items_in_row(length);
    return {begin, begin + (on_gpu ? 1 : length)};
  }

  /// The shell starts with whole rows: those of the two outer planes, and then the two outer rows
  /// of each other plane. The two ends of each remaining row follow.
  KOKKOS_FUNCTION int items_in_shell_rows() const { return (4 * n - 4) * items_in_row(n); }
  KOKKOS_FUNCTION Run shell_run(int item) const {
    if (item >= items_in_shell_rows()) {
      const int end = item - items_in_shell_rows(), row = end / 2;
      const int cell = offset(2 + row / (n - 2), 2 + row % (n - 2), end % 2 == 0 ? 1 : n);
      return {cell, cell + 1};
    }
    const int row = item / items_in_row(n);
    const int side = row % 2 == 0 ? 1 : n;
    const int start = row < 2 * n ? offset(side, 1 + row / 2, 1) : offset(2 + row / 2 - n, side, 1);
    return run_in_row(start, n, item);
  }
};

inline Cube make_cube(const char* label, int n) {
  return Cube(label, n + 2, n + 2, n + 2);
}

/// The exchange of a Cube's faces, by Irida or by MPI.
class Faces {
 public:
  /// Collective.
  Faces(AppBench& bench, const Cube& like)
      : m_exec(bench.exec),
        m_n(like.extent_int(0) - 2),
        m_by_irida(bench.ctx, bench.grid.halo_config(m_n), like),
        m_by_mpi(bench.grid.comm(), m_n, 1, bench.buffers, true) {}

  /// Fills the ghosts of `u`. If the version overlaps, it calls compute() on the interior
  /// meanwhile. Returns the cells that are left to compute.
  Cells exchange(const Version& version, const Cube& u,
                 const std::function<void(const Cells&)>& compute) {
    const auto meanwhile = [&] {
      if (version.overlaps) compute({m_n, Cells::Part::Interior});
    };
    if (!version.by_irida) {
      m_by_mpi.exchange(m_exec, version.path, u.data(), std::cref(meanwhile));
    } else if (version.overlaps) {
      m_by_irida.gather_begin(m_exec, u);
      meanwhile();
      m_by_irida.gather_end(m_exec, u);
    } else {
      m_by_irida.gather(m_exec, u);
    }
    return {m_n, version.overlaps ? Cells::Part::Shell : Cells::Part::All};
  }

 private:
  Exec m_exec;
  int m_n;
  Irida::Halo<3> m_by_irida;
  MpiHalo m_by_mpi;
};

/// Adds a table with a row for each size of cube that the options ask for.
inline void add_cube_table(AppBench& bench, const char* name, const std::string& what,
                           void (*add_row)(AppBench&, int n, Row first_cells)) {
  bench.report.begin_table(name, what + " on " + bench.grid.description());
  for (int n = bench.options.first_edge; n <= bench.options.last_edge; n *= 2) {
    add_row(bench, n,
            {{"size", "B", std::int64_t{sizeof(double)} * n * n * n},
             {"edge", "cells", std::int64_t{n}}});
  }
  bench.report.end_table();
}

}  // namespace Perf
