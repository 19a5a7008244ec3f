// A Redistribution between pencils.

#include <neighbours/Bench.hpp>
#include <support/MpiTranspose.hpp>

#include <Irida_Redistribution.hpp>
#include <Irida_SymmetricView.hpp>

#include <algorithm>

namespace Perf {
namespace {

KOKKOS_INLINE_FUNCTION Complex cell_value(int x, int y, int z, int version) {
  return {value_at(x, y, version), value_at(y, z, version)};
}

void write_block(const Irida::Box<3>& box, const Block& block, int version) {
  for_each_cell(
      Exec(), box, block.stride[0] != 1,
      KOKKOS_LAMBDA(int x, int y, int z) { block(x, y, z) = cell_value(x, y, z, version); });
  Kokkos::fence();
}

std::int64_t wrong_cells(const Irida::Box<3>& box, const Block& block, int version) {
  const Kokkos::View<int> wrong("wrong");
  for_each_cell(
      Exec(), box, false, KOKKOS_LAMBDA(int x, int y, int z) {
        if (block(x, y, z) != cell_value(x, y, z, version)) Kokkos::atomic_inc(wrong.data());
      });
  return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), wrong)();
}

/// With `turns`, the output has y as its fastest dimension, as a library's 1-D transforms like it.
void add_transpose_row(Bench& bench, int n, bool turns, bool is_symmetric) {
  std::array<int, 2> ranks{};
  MPI_Dims_create(bench.ctx.size(), 2, ranks.data());
  const int column = bench.ctx.rank() % ranks[0], row = bench.ctx.rank() / ranks[0];
  // The cube, cut along x and y as the ranks in those two columns have it, and along z as this row
  // has.
  const auto part = [&](int x_column, int y_column) {
    Irida::Box<3> box{{0, 0, n * row / ranks[1]}, {n, n, n * (row + 1) / ranks[1]}};
    for (const auto& [d, cut] : {std::pair(0, x_column), std::pair(1, y_column)}) {
      if (cut < 0) continue;
      box.begin[d] = n * cut / ranks[0];
      box.end[d] = n * (cut + 1) / ranks[0];
    }
    return box;
  };
  const Irida::Box<3> have = part(-1, column), want = part(column, -1);
  const std::array order = turns ? std::array{1, 0, 2} : std::array{0, 1, 2};
  const Kokkos::View<Complex*> in("in", cells_in(have));
  const Irida::SymmetricView<Complex*> symmetric(
      bench.ctx, "out",
      is_symmetric ? std::int64_t{n} * (n / ranks[0] + 1) * (n / ranks[1] + 1) : 0);
  const Kokkos::View<Complex*> out = is_symmetric
                                         ? Kokkos::View<Complex*>(symmetric.data(), cells_in(want))
                                         : Kokkos::View<Complex*>("out", cells_in(want));
  const Pencil source{in.data(), have, {0, 1, 2}}, target{out.data(), want, order};
  const Block from = source.block(), to = target.block();
  const auto in_field = source.field(), out_field = target.field();
  const Irida::Redistribution<3> plan(bench.ctx, want, have, out_field, in_field);
  MpiTranspose by_mpi(bench.buffers, target, source);

  const Exec& exec = bench.exec;
  int version = 0;
  bench.add_row({{"size", "B", cells_in(have) * std::int64_t{sizeof(Complex)}},
                 {"edge", "cells", std::int64_t{n}}},
                {.by_irida = [&] { plan.forward(exec, out_field, in_field); },
                 .by_mpi = [&](MpiExchange::Path path) { by_mpi.run(exec, path); },
                 .rewrite =
                     [&](bool all) {
                       write_block(have, from, ++version);
                       if (all) write_block(want, to, version + 1);
                     },
                 .wrong = [&] { return wrong_cells(want, to, version); },
                 .copy = [&] { Kokkos::deep_copy(exec, out, in); }});
}

}  // namespace

void time_transpose(Bench& bench) {
  const int edge = bench.options.edge;
  for (const bool is_symmetric : {false, true}) {
    for (const bool turns : {true, false}) {
      bench.report.begin_table("transpose",
                               std::string(turns ? "y becomes fastest" : "x stays fastest") +
                                   (is_symmetric ? ", into a SymmetricView" : ""));
      for (const int n : {edge / 4, edge / 2, edge * 3 / 4 + 1, edge}) {
        if (n >= bench.ctx.size()) add_transpose_row(bench, n, turns, is_symmetric);
      }
      bench.report.end_table();
    }
  }
}

}  // namespace Perf
