// Diffusion on a periodic mesh of many blocks, which are scattered over the ranks as after load
// balancing. Each side of each block is a link of one Mailbox, so one kernel packs them all,
// straight into the neighbours' memory. The answer is checked against the decay of a wave.

#include <Irida.hpp>

#include <cmath>
#include <cstdio>
#include <numbers>
#include <utility>
#include <vector>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Blocks = Kokkos::View<double***>;  // (block, i, j), where i and j from 1 to n are owned
using Cells = Kokkos::MDRangePolicy<Exec, Kokkos::Rank<3>>;
using Rims = Kokkos::MDRangePolicy<Exec, Kokkos::Rank<2>>;

constexpr int blocks_along = 7;  // each axis of the mesh
constexpr int n = 12;
constexpr int sides = 4;  // low and high i, and low and high j
constexpr int steps = 100;
constexpr double rate = 0.2;
constexpr double wave_number = 2 * std::numbers::pi / (n * blocks_along);

/// Any assignment will do, as long as all ranks know it.
int owner_of(int block, int ranks) {
  return block * block / 3 % ranks;
}

int block_beyond(int block, int side) {
  const int step = side % 2 == 0 ? blocks_along - 1 : 1;
  const int row = block / blocks_along, column = block % blocks_along;
  if (side < 2) return (row + step) % blocks_along * blocks_along + column;
  return row * blocks_along + (column + step) % blocks_along;
}

/// Cell k along a side of a block: an owned one at `depth` 1, or a ghost at `depth` 0.
KOKKOS_INLINE_FUNCTION double& rim_cell(const Blocks& u, int block, int side, int depth, int k) {
  const int across = side % 2 == 0 ? depth : n + 1 - depth;
  return side < 2 ? u(block, across, k + 1) : u(block, k + 1, across);
}

Kokkos::View<int*> to_device(const std::vector<int>& values) {
  const Kokkos::View<int*> view("table", values.size());
  Kokkos::deep_copy(view,
                    Kokkos::View<const int*, Kokkos::HostSpace>(values.data(), values.size()));
  return view;
}

/// Link l carries side l % 4 of this rank's block l / 4. Source s fills side targets(s) % 4 of
/// block targets(s) / 4.
void fill_ghosts(const Exec& exec, const Irida::Mailbox<double>& mail,
                 const Kokkos::View<int*>& targets, const Blocks& u) {
  const auto out = mail.send_begin(exec);
  Kokkos::parallel_for(
      "pack", Rims(exec, {0, 0}, {out.size(), n}),
      KOKKOS_LAMBDA(int l, int k) { out(l)(k) = rim_cell(u, l / sides, l % sides, 1, k); });
  mail.send_end(exec);

  // Work that needs no ghosts could go here.

  const auto in = mail.receive_begin(exec);
  Kokkos::parallel_for(
      "unpack", Rims(exec, {0, 0}, {in.size(), n}), KOKKOS_LAMBDA(int s, int k) {
        rim_cell(u, targets(s) / sides, targets(s) % sides, 0, k) = in(s)(k);
      });
  mail.receive_end(exec);
}

bool run() {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 1 << 20});
  constexpr int all_blocks = blocks_along * blocks_along;
  std::vector<int> mine, place_here(all_blocks);
  for (int block = 0; block < all_blocks; ++block) {
    place_here[block] = static_cast<int>(mine.size());
    if (owner_of(block, ctx.size()) == ctx.rank()) mine.push_back(block);
  }

  // Sources are ordered by rank, and then as that rank listed its links. So each rank can tell what
  // they are by going through all ranks' lists.
  std::vector<Irida::Link> links;
  std::vector<int> targets;
  for (int sender = 0; sender < ctx.size(); ++sender) {
    for (int block = 0; block < all_blocks; ++block) {
      for (int side = 0; side < sides && owner_of(block, ctx.size()) == sender; ++side) {
        const int neighbour = block_beyond(block, side);
        const int receiver = owner_of(neighbour, ctx.size());
        if (sender == ctx.rank()) links.push_back({.rank = receiver, .capacity = n});
        if (receiver == ctx.rank()) targets.push_back(place_here[neighbour] * sides + (side ^ 1));
      }
    }
  }
  const Irida::Mailbox<double> mail(ctx, links);
  const Kokkos::View<int*> target_of_source = to_device(targets), block_at = to_device(mine);

  Blocks u("u", mine.size(), n + 2, n + 2), v("v", mine.size(), n + 2, n + 2);
  const auto wave = KOKKOS_LAMBDA(int b, int i, int j) {
    const int row = block_at(b) / blocks_along, column = block_at(b) % blocks_along;
    return Kokkos::sin(wave_number * (n * row + i + 2 * (n * column + j)));
  };
  const Cells interior(exec, {0, 1, 1}, {u.extent_int(0), n + 1, n + 1});
  Kokkos::parallel_for(
      "start", interior, KOKKOS_LAMBDA(int b, int i, int j) { u(b, i, j) = wave(b, i, j); });

  for (int step = 0; step < steps; ++step) {
    fill_ghosts(exec, mail, target_of_source, u);
    Kokkos::parallel_for(
        "diffuse", interior, KOKKOS_LAMBDA(int b, int i, int j) {
          v(b, i, j) = u(b, i, j) + rate * (u(b, i - 1, j) + u(b, i + 1, j) + u(b, i, j - 1) +
                                            u(b, i, j + 1) - 4 * u(b, i, j));
        });
    std::swap(u, v);
  }

  const double decay =
      std::pow(1 - rate * (4 - 2 * std::cos(wave_number) - 2 * std::cos(2 * wave_number)), steps);
  double error = 0;
  Kokkos::parallel_reduce(
      "check", interior,
      KOKKOS_LAMBDA(int b, int i, int j, double& sum) {
        sum += Kokkos::abs(u(b, i, j) - decay * wave(b, i, j));
      },
      error);
  ctx.fence(exec);

  MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  error /= all_blocks * n * n;
  const bool right = error < 1e-13;
  if (ctx.rank() == 0) {
    std::printf("blocks: %d steps of %d blocks on %d ranks, mean error %.1e, %s\n", steps,
                all_blocks, ctx.size(), error, right ? "as expected" : "WRONG");
  }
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
