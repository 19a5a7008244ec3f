// Diffusion on a periodic 2-D grid, with the ghost cells read straight from the neighbours' memory.
// The answer is checked against the decay of a wave, which this scheme gives exactly.

#include <Irida.hpp>

#include <array>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <utility>

namespace {

using Field = Irida::SymmetricView<double**>;
using Exec = Kokkos::DefaultExecutionSpace;
using Cells = Kokkos::MDRangePolicy<Exec, Kokkos::Rank<2>>;

constexpr int n =
    64;  // cells of each rank along each axis, numbered from 1; 0 and n + 1 are ghosts
constexpr int steps = 100;
constexpr double rate = 0.2;

void fill_ghosts(const Exec& exec, const Field& u, MPI_Comm grid) {
  int west = 0, east = 0, south = 0, north = 0;
  MPI_Cart_shift(grid, 0, 1, &west, &east);
  MPI_Cart_shift(grid, 1, 1, &south, &north);
  Kokkos::parallel_for(
      "fill ghosts", Kokkos::RangePolicy(exec, 1, n + 1), KOKKOS_LAMBDA(int k) {
        u(0, k) = u.remote(west)(n, k);
        u(n + 1, k) = u.remote(east)(1, k);
        u(k, 0) = u.remote(south)(k, n);
        u(k, n + 1) = u.remote(north)(k, 1);
      });
}

bool run() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::array<int, 2> ranks{}, place{};
  const std::array<int, 2> periodic{1, 1};
  MPI_Dims_create(size, 2, ranks.data());
  MPI_Comm grid = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 2, ranks.data(), periodic.data(), 0, &grid);

  const Exec exec;
  const Irida::Context ctx(grid, {.heap_bytes = 1 << 20});
  MPI_Cart_coords(grid, ctx.rank(), 2, place.data());
  Field u(ctx, "u", n + 2, n + 2);
  Field v(ctx, "v", n + 2, n + 2);

  const double kx = 2 * std::numbers::pi / (n * ranks[0]);
  const double ky = 4 * std::numbers::pi / (n * ranks[1]);
  const int x0 = n * place[0], y0 = n * place[1];
  const auto wave = KOKKOS_LAMBDA(int i, int j) {
    return Kokkos::sin(kx * (x0 + i) + ky * (y0 + j));
  };
  const Cells interior(exec, {1, 1}, {n + 1, n + 1});
  Kokkos::parallel_for("start", interior, KOKKOS_LAMBDA(int i, int j) { u(i, j) = wave(i, j); });

  for (int step = 0; step < steps; ++step) {
    // One barrier a step is enough: after it, all ranks have written u, and none still reads v.
    Irida::barrier(exec, ctx);
    fill_ghosts(exec, u, grid);
    Kokkos::parallel_for(
        "diffuse", interior, KOKKOS_LAMBDA(int i, int j) {
          v(i, j) = u(i, j) +
                    rate * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1) - 4 * u(i, j));
        });
    std::swap(u, v);
  }

  const double decay = std::pow(1 - rate * (4 - 2 * std::cos(kx) - 2 * std::cos(ky)), steps);
  double error = 0;
  Kokkos::parallel_reduce(
      "check", interior,
      KOKKOS_LAMBDA(int i, int j, double& sum) {
        sum += Kokkos::abs(u(i, j) - decay * wave(i, j));
      },
      error);
  ctx.fence(exec);

  MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, grid);
  error /= n * n * size;
  const bool right = error < 1e-13;
  if (ctx.rank() == 0) {
    std::printf("halo: %d steps on %d x %d ranks, mean error %.1e, %s\n", steps, ranks[0], ranks[1],
                error, right ? "as expected" : "WRONG");
  }
  MPI_Comm_free(&grid);
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  int thread_level = 0;  // a progress thread needs MPI_THREAD_MULTIPLE
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &thread_level);
  Kokkos::initialize(argc, argv);
  const bool right = run();
  Kokkos::finalize();
  MPI_Finalize();
  return right ? 0 : 1;
}
