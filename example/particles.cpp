// Particles fly around a ring of which each rank owns one piece. After every step they are sorted
// by their new owner and sent there with all_to_all_v. At the end, each must be where its speed
// took it.

#include <Irida.hpp>

#include <cstdint>
#include <cstdio>
#include <numeric>
#include <vector>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;

struct Particle {
  std::int64_t id;
  std::int64_t position;
  std::int64_t speed;
};
using Particles = Kokkos::View<Particle*>;

constexpr std::int64_t piece = 1 << 20;  // the length that a rank owns
constexpr int per_rank = 20'000;
constexpr int steps = 20;

KOKKOS_FUNCTION Particle particle_after(std::int64_t id, int step, int size) {
  const std::int64_t speed = id * 7919 % (piece / 2);
  return {id, (id * piece / per_rank + step * speed) % (piece * size), speed};
}

/// Moves the first `count` particles, and sorts them into `outgoing`. Returns how many each rank
/// gets.
std::vector<std::size_t> move_and_sort(const Exec& exec, const Particles& outgoing,
                                       const Particles& mine, std::size_t count, int size) {
  const Kokkos::View<std::size_t*> places("places", size);
  Kokkos::parallel_for(
      "move", Kokkos::RangePolicy(exec, 0, count), KOKKOS_LAMBDA(int i) {
        mine(i).position = (mine(i).position + mine(i).speed) % (piece * size);
        Kokkos::atomic_inc(&places(mine(i).position / piece));
      });
  std::vector<std::size_t> counts(places.size()), starts(places.size());
  Kokkos::deep_copy(Kokkos::View<std::size_t*, Kokkos::HostSpace>(counts.data(), size), places);
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), std::size_t{0});
  Kokkos::deep_copy(places, Kokkos::View<std::size_t*, Kokkos::HostSpace>(starts.data(), size));
  Kokkos::parallel_for(
      "sort", Kokkos::RangePolicy(exec, 0, count), KOKKOS_LAMBDA(int i) {
        outgoing(Kokkos::atomic_fetch_add(&places(mine(i).position / piece), 1)) = mine(i);
      });
  return counts;
}

bool run() {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 0});
  const int rank = ctx.rank(), size = ctx.size();
  std::size_t count = per_rank;
  Particles mine("mine", count), outgoing("outgoing", count);
  Kokkos::parallel_for(
      "start", Kokkos::RangePolicy(exec, 0, count), KOKKOS_LAMBDA(int i) {
        mine(i) = particle_after(std::int64_t{rank} * per_rank + i, 0, size);
      });

  std::vector<std::size_t> received(static_cast<std::size_t>(size));
  for (int step = 0; step < steps; ++step) {
    if (outgoing.size() < count) Kokkos::realloc(outgoing, mine.size());
    const std::vector<std::size_t> sent = move_and_sort(exec, outgoing, mine, count, size);
    try {
      Irida::all_to_all_v(exec, ctx, mine, received, outgoing, sent);
    } catch (const Irida::InvalidArgument&) {
      // Some rank had too little room. All ranks get here, with nothing sent and their counts
      // known.
      Kokkos::realloc(mine, 2 * std::reduce(received.begin(), received.end()));
      Irida::all_to_all_v(exec, ctx, mine, received, outgoing, sent);
    }
    count = std::reduce(received.begin(), received.end());
  }

  // A particle in the right place counts as its id + 1, so a lost or doubled one shows in the sum.
  std::int64_t sum = 0;
  Kokkos::parallel_reduce(
      "check", Kokkos::RangePolicy(exec, 0, count),
      KOKKOS_LAMBDA(int i, std::int64_t& part) {
        const std::int64_t position = particle_after(mine(i).id, steps, size).position;
        if (mine(i).position == position && position / piece == rank) part += mine(i).id + 1;
      },
      sum);
  ctx.fence(exec);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  const std::int64_t all = std::int64_t{per_rank} * size;
  const bool right = sum == all * (all + 1) / 2;
  if (rank == 0)
    std::printf("particles: %d steps on %d ranks, %s\n", steps, size,
                right ? "as expected" : "WRONG");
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
