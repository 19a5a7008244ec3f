// A Redistribution between pencils. The MPI version packs a block for each other rank in its row of
// the grid, copies its own block while those are on their way, and unpacks.

#include <neighbours/Bench.hpp>

#include <Irida_Redistribution.hpp>
#include <Irida_SymmetricView.hpp>

#include <algorithm>

namespace Perf {
namespace {

using Complex = Kokkos::complex<double>;
using Cube = Kokkos::View<Complex***>;
using Triple = Kokkos::Array<int, 3>;

/// Elements by their global indices. x, y and z are the axes of a View from its fastest dimension
/// on.
struct Block {
  Complex* data;
  Triple begin;
  Triple stride;

  KOKKOS_FUNCTION Complex& operator()(int x, int y, int z) const {
    return data[(x - begin[0]) * stride[0] + (y - begin[1]) * stride[1] +
                (z - begin[2]) * stride[2]];
  }
};

/// Calls visit(x, y, z) in the box. Square tiles keep a transposing copy in the cache.
template <class Visit>
void for_each_cell(const Exec& exec, const Irida::Box<3>& box, bool in_squares,
                   const Visit& visit) {
  using Policy =
      Kokkos::MDRangePolicy<Exec, Kokkos::Rank<3, Kokkos::Iterate::Left, Kokkos::Iterate::Left>,
                            Kokkos::IndexType<int>>;
  const std::int64_t row = on_gpu ? 64 : std::max<std::int64_t>(box.end[0] - box.begin[0], 1);
  Kokkos::parallel_for(
      "cells",
      Policy(exec, {box.begin[0], box.begin[1], box.begin[2]}, {box.end[0], box.end[1], box.end[2]},
             {in_squares ? 16 : row, in_squares ? 16 : 4, 1}),
      visit);
}

void copy_block(const Exec& exec, const Irida::Box<3>& box, const Block& to, const Block& from) {
  for_each_cell(
      exec, box, to.stride[0] != 1,
      KOKKOS_LAMBDA(int x, int y, int z) { to(x, y, z) = from(x, y, z); });
}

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

/// A block without gaps. `order` lists the axes from the fastest.
Block block_of(Complex* data, const Irida::Box<3>& box,
               const std::array<int, 3>& order = {0, 1, 2}) {
  Block block{data, {}, {}};
  int stride = 1;
  for (const int d : order) {
    block.begin[d] = static_cast<int>(box.begin[d]);
    block.stride[d] = std::exchange(stride, stride * static_cast<int>(box.end[d] - box.begin[d]));
  }
  return block;
}

std::int64_t cells_in(const Irida::Box<3>& box) {
  return (box.end[0] - box.begin[0]) * (box.end[1] - box.begin[1]) * (box.end[2] - box.begin[2]);
}

/// The same block as a field in Kokkos's default layout.
Irida::GridField<Cube> field_of(Complex* data, const Irida::Box<3>& box,
                                const std::array<int, 3>& order) {
  std::array<int, 3> axes{};
  std::array<std::int64_t, 3> extents{};
  for (int n = 0; n < 3; ++n) {
    const int dimension = std::is_same_v<Cube::array_layout, Kokkos::LayoutLeft> ? n : 2 - n;
    axes[order[n]] = dimension;
    extents[dimension] = box.end[order[n]] - box.begin[order[n]];
  }
  return Irida::field(Cube(data, extents[0], extents[1], extents[2]), {.axes = axes});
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
  const Block from = block_of(in.data(), have), to = block_of(out.data(), want, order);
  const auto in_field = field_of(in.data(), have, {0, 1, 2}),
             out_field = field_of(out.data(), want, order);
  const Irida::Redistribution<3> plan(bench.ctx, want, have, out_field, in_field);

  MpiExchange::Messages sends, receives;
  const auto append = [](MpiExchange::Messages& messages, int rank, const Irida::Box<3>& box) {
    const std::int64_t offset =
        messages.empty() ? 0 : messages.back().offset + messages.back().bytes;
    messages.push_back({rank, 0, offset, cells_in(box) * std::int64_t{sizeof(Complex)}});
  };
  for (int other = 0; other < ranks[0]; ++other) {
    if (other == column) continue;
    append(sends, row * ranks[0] + other, part(other, column));
    append(receives, row * ranks[0] + other, part(column, other));
  }
  const Exec& exec = bench.exec;
  const auto by_mpi = [&](MpiExchange::Path path) {
    for (const auto& message : sends) {
      const Irida::Box<3> box = part(message.rank % ranks[0], column);
      copy_block(
          exec, box,
          block_of(reinterpret_cast<Complex*>(bench.buffers.outgoing<char>() + message.offset),
                   box),
          from);
    }
    bench.buffers.run(exec, MPI_COMM_WORLD, path, sends, receives,
                      [&] { copy_block(exec, part(column, column), to, from); });
    for (const auto& message : receives) {
      const Irida::Box<3> box = part(column, message.rank % ranks[0]);
      copy_block(
          exec, box, to,
          block_of(reinterpret_cast<Complex*>(bench.buffers.incoming<char>() + message.offset),
                   box));
    }
  };
  int version = 0;
  bench.add_row({{"size", "B", cells_in(have) * std::int64_t{sizeof(Complex)}},
                 {"edge", "cells", std::int64_t{n}}},
                {.by_irida = [&] { plan.forward(exec, out_field, in_field); },
                 .by_mpi = by_mpi,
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
