// A step of heat diffusion in a periodic box: an exchange of faces, and a 7-point stencil.

#include <apps/Cube.hpp>

#include <utility>

namespace Perf {
namespace {

void write_temperatures(const Exec& exec, const Cube& u, int rank) {
  Kokkos::parallel_for(
      "start", Range(exec, 0, u.size()), KOKKOS_LAMBDA(int i) { u.data()[i] = noise(rank, i); });
}

/// The cells are heated unevenly, so that the field never comes to rest.
void diffuse(const Exec& exec, const Cells& cells, double* next, const double* u) {
  Kokkos::parallel_for(
      "diffuse", cells.items(exec), KOKKOS_LAMBDA(int item) {
        const Cells::Run run = cells[item];
        for (int c = run.begin; c < run.end; ++c)
          next[c] = u[c] + 0.1 * cells.laplacian(u, c) + 1e-3 * (c & 7);
      });
}

void add_heat_row(AppBench& bench, int n, Row first_cells) {
  const Exec& exec = bench.exec;
  Cube u = make_cube("u", n), next = make_cube("next", n);
  Faces faces(bench, u);
  const auto start = [&] {
    write_temperatures(exec, u, bench.ctx.rank());
    write_temperatures(exec, next, bench.ctx.rank());
  };
  const auto compute = [&](const Cells& cells) { diffuse(exec, cells, next.data(), u.data()); };
  const auto step = [&](const Version& version) {
    compute(faces.exchange(version, u, std::cref(compute)));
    std::swap(u, next);
  };
  bench.add_row(std::move(first_cells),
                {.start = start,
                 .step = step,
                 .state = [&] { return Kokkos::View<double*>(u.data(), u.size()); },
                 .can_overlap = true});
}

}  // namespace

void time_heat(AppBench& bench) {
  add_cube_table(bench, "heat", "a step", add_heat_row);
}

}  // namespace Perf
