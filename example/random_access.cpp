// The RandomAccess (GUPS) benchmark of the HPC Challenge, in its simplest form: all ranks update
// random words of one table, wherever those are. The progress thread reaches the other nodes.
//
// Usage: irida_example_random_access [UPDATES_PER_RANK]

#include "support/Arguments.hpp"

#include <Irida.hpp>

#include <cstdint>
#include <cstdio>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Range = Kokkos::RangePolicy<Exec, Kokkos::IndexType<std::int64_t>>;

constexpr std::int64_t words_per_rank = 1 << 20;

/// The value of update number `n`, which also picks its word.
KOKKOS_INLINE_FUNCTION std::uint64_t random_bits(std::uint64_t n) {
  for (int round = 0; round < 3; ++round) n = (n + 1 + (n >> 29)) * 0x9E3779B97F4A7C15;
  return n ^ n >> 32;
}

bool run(std::int64_t updates) {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 16 << 20, .progress_thread = true});
  const Irida::GlobalView<std::uint64_t*> table(ctx, "table", words_per_rank);
  const auto row_of = KOKKOS_LAMBDA(std::uint64_t bits) {
    return static_cast<std::int64_t>(bits % table.extent(0));
  };

  const double began = MPI_Wtime();
  Kokkos::parallel_for(
      "update", Range(exec, ctx.rank() * updates, (ctx.rank() + 1) * updates),
      KOKKOS_LAMBDA(std::int64_t n) {
        const std::uint64_t bits = random_bits(n);
        table(row_of(bits)) ^= bits;
      });
  Irida::barrier(exec, ctx);
  ctx.fence(exec);
  const double seconds = MPI_Wtime() - began;

  // Each rank makes all ranks' updates of its own words again, by itself. That must undo them.
  const auto mine = table.local();
  const std::int64_t first = table.first_row(ctx.rank());
  Kokkos::parallel_for(
      "undo", Range(exec, 0, ctx.size() * updates), KOKKOS_LAMBDA(std::int64_t n) {
        const std::uint64_t bits = random_bits(n);
        const std::int64_t i = row_of(bits) - first;
        if (i >= 0 && i < words_per_rank) Kokkos::atomic_xor(&mine(i), bits);
      });
  long wrong = 0;
  Irida::parallel_reduce(
      "check", ctx, Range(exec, 0, words_per_rank),
      KOKKOS_LAMBDA(std::int64_t i, long& count) { count += mine(i) != 0 ? 1 : 0; }, wrong);
  if (ctx.rank() == 0) {
    std::printf("random_access: %.3g updates a second on %d ranks, %ld wrong words\n",
                static_cast<double>(ctx.size() * updates) / seconds, ctx.size(), wrong);
  }
  return wrong == 0;
}

}  // namespace

int main(int argc, char** argv) {
  int thread_level = 0;  // a progress thread needs MPI_THREAD_MULTIPLE
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &thread_level);
  Kokkos::initialize(argc, argv);
  const std::int64_t updates = argc == 1 ? 20'000 : count_in(argc == 2 ? argv[1] : "", 1, 1L << 40);
  if (updates < 0) std::fputs("Usage: irida_example_random_access [UPDATES_PER_RANK]\n", stderr);
  const bool right = updates > 0 && run(updates);
  Kokkos::finalize();
  MPI_Finalize();
  return right ? 0 : 1;
}
