// Heat diffusion in a periodic box, with the interior updated while the ghosts are on their way.
// The answer is checked against the decay of a wave, and has the same bits on any number of ranks.
//
// Usage: irida_example_heat [--edge CELLS] [PICTURE.ppm]

#include "support/Arguments.hpp"

#include <Irida.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <numbers>
#include <string_view>
#include <type_traits>
#include <utility>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Field = Kokkos::View<double***>;
using Cells = Kokkos::MDRangePolicy<Exec, Kokkos::Rank<3>>;
using Triple = Kokkos::Array<int, 3>;

constexpr int steps = 200;
constexpr double rate = 0.1;

/// This rank's cells are numbered from 1 to count; 0 and count + 1 are ghosts.
struct Subdomain {
  int edge;  ///< cells of the whole box along each axis
  Triple start;
  Triple count;

  KOKKOS_FUNCTION double wave(int i, int j, int k) const {
    const double wave_number = 2 * std::numbers::pi / edge;
    return Kokkos::sin(wave_number * (start[0] + i)) *
           Kokkos::sin(2 * wave_number * (start[1] + j)) *
           Kokkos::cos(wave_number * (start[2] + k));
  }
  Cells cells(const Exec& exec) const {
    return {exec, {1, 1, 1}, {count[0] + 1, count[1] + 1, count[2] + 1}};
  }
};

/// Updates the cells from `low` to `high`.
void diffuse(const Exec& exec, const Field& v, const Field& u, const Triple& low,
             const Triple& high) {
  if (low[0] > high[0] || low[1] > high[1] || low[2] > high[2]) return;
  const Cells cells(exec, {low[0], low[1], low[2]}, {high[0] + 1, high[1] + 1, high[2] + 1});
  Kokkos::parallel_for(
      "diffuse", cells, KOKKOS_LAMBDA(int i, int j, int k) {
        v(i, j, k) =
            u(i, j, k) + rate * (u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) + u(i, j + 1, k) +
                                 u(i, j, k - 1) + u(i, j, k + 1) - 6 * u(i, j, k));
      });
}

void advance(const Exec& exec, const Irida::Halo<3>& halo, const Field& v, const Field& u,
             const Triple& count) {
  Triple low{1, 1, 1}, high = count;
  halo.gather_begin(exec, u);
  // Between nodes, MPI moves a long message only while it is called. On a GPU, gather_end does that
  // while the interior's kernel runs. A CPU goes slab by slab, and asks, until all has arrived.
  constexpr bool on_cpu = std::is_same_v<Exec, Kokkos::DefaultHostExecutionSpace>;
  constexpr int slab = 8;
  int plane = 2;
  for (; on_cpu && plane + slab < count[0] && !halo.ready(); plane += slab)
    diffuse(exec, v, u, {plane, 2, 2}, {plane + slab - 1, count[1] - 1, count[2] - 1});
  diffuse(exec, v, u, {plane, 2, 2}, {count[0] - 1, count[1] - 1, count[2] - 1});
  halo.gather_end(exec, u);
  for (int axis = 0; axis < 3; ++axis) {
    for (const int layer : {1, count[axis]}) {
      low[axis] = high[axis] = layer;
      diffuse(exec, v, u, low, high);
    }
    low[axis] = 2;
    high[axis] = count[axis] - 1;
  }
}

/// Draws the slice through the middle of the last axis: red above zero and blue below.
bool write_picture(const Exec& exec, const Irida::Context<>& ctx, const Field& u,
                   const Subdomain& mine, double scale, const char* path) {
  const int edge = mine.edge;
  const Kokkos::View<double**> slice("slice", edge, edge);
  Kokkos::parallel_for(
      "slice", mine.cells(exec), KOKKOS_LAMBDA(int i, int j, int k) {
        if (mine.start[2] + k == edge / 2)
          slice(mine.start[0] + i - 1, mine.start[1] + j - 1) = u(i, j, k) / scale;
      });
  Irida::reduce(exec, ctx, slice, slice, Irida::Sum{}, 0);
  ctx.fence(exec);
  if (ctx.rank() != 0) return true;

  constexpr int zoom = 8;
  const auto values = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), slice);
  std::ofstream file(path, std::ios::binary);
  file << "P6 " << zoom * edge << ' ' << zoom * edge << " 255\n";
  for (int pixel = 0; pixel < zoom * edge * zoom * edge; ++pixel) {
    const double value = values(pixel / (zoom * edge) / zoom, pixel % (zoom * edge) / zoom);
    for (const double fade : {-value, std::abs(value), value})
      file.put(static_cast<char>(static_cast<int>(255 * (1 - std::clamp(fade, 0.0, 1.0)))));
  }
  file.close();
  if (!file) std::fprintf(stderr, "heat: cannot write %s\n", path);
  return file.good();
}

bool run(int edge, const char* picture) {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD,
                           {.heap_bytes = (4 << 20) + std::size_t{128} * edge * edge});
  std::array<int, 3> ranks{};
  MPI_Dims_create(ctx.size(), 3, ranks.data());
  Subdomain mine{edge, {}, {}};
  for (int axis = 2, place = ctx.rank(); axis >= 0; place /= ranks[axis--]) {
    mine.start[axis] = edge * (place % ranks[axis]) / ranks[axis];
    mine.count[axis] = edge * (place % ranks[axis] + 1) / ranks[axis] - mine.start[axis];
  }
  Field u("u", mine.count[0] + 2, mine.count[1] + 2, mine.count[2] + 2), v("v", u.layout());
  const Irida::Halo<3> halo(ctx, {.ranks = ranks, .periodic = {true, true, true}}, u);

  Kokkos::parallel_for(
      "start", mine.cells(exec),
      KOKKOS_LAMBDA(int i, int j, int k) { u(i, j, k) = mine.wave(i, j, k); });
  ctx.fence(exec);
  const double began = MPI_Wtime();
  for (int step = 1; step <= steps; ++step) {
    advance(exec, halo, v, u, mine.count);
    std::swap(u, v);
    if (step % 50 != 0) continue;
    ctx.fence(exec);
    const double milliseconds = 1e3 * (MPI_Wtime() - began) / step;
    if (ctx.rank() == 0)
      std::printf("heat: step %d of %d, %.3f ms each\n", step, steps, milliseconds);
  }

  const double wave_number = 2 * std::numbers::pi / edge;
  const double decay =
      std::pow(1 - rate * (6 - 4 * std::cos(wave_number) - 2 * std::cos(2 * wave_number)), steps);
  double mean_error = 0;
  std::uint64_t checksum = 0;
  Irida::parallel_reduce(
      "check", ctx, mine.cells(exec),
      KOKKOS_LAMBDA(int i, int j, int k, double& error, std::uint64_t& bits) {
        error += Kokkos::abs(u(i, j, k) - decay * mine.wave(i, j, k)) / (edge * edge * edge);
        const std::uint64_t cell =
            ((mine.start[0] + i) * edge + mine.start[1] + j) * edge + mine.start[2] + k;
        bits += Kokkos::bit_cast<std::uint64_t>(u(i, j, k)) * (2 * cell + 1);
      },
      mean_error, checksum);
  const bool right = mean_error < 1e-13;
  if (ctx.rank() == 0) {
    std::printf("heat: %d x %d x %d ranks, checksum %016llx, mean error %.1e, %s\n", ranks[0],
                ranks[1], ranks[2], static_cast<unsigned long long>(checksum), mean_error,
                right ? "as expected" : "WRONG");
  }
  return (picture == nullptr || write_picture(exec, ctx, u, mine, decay, picture)) && right;
}

}  // namespace

int main(int argc, char** argv) {
  int thread_level = 0;  // a progress thread needs MPI_THREAD_MULTIPLE
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &thread_level);
  Kokkos::initialize(argc, argv);
  const bool has_edge = argc > 2 && std::string_view(argv[1]) == "--edge";
  const long edge = has_edge ? count_in(argv[2], 20, 1000) : 50;
  const int next = has_edge ? 3 : 1;
  const bool usable = edge > 0 && (argc == next || (argc == next + 1 && argv[next][0] != '-'));
  if (!usable) std::fputs("Usage: irida_example_heat [--edge 20..1000] [PICTURE.ppm]\n", stderr);
  const bool right = usable && run(static_cast<int>(edge), argv[next]);
  Kokkos::finalize();
  MPI_Finalize();
  return right ? 0 : 1;
}
