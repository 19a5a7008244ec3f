// Every rank fills an array, and all of them get the sum.

#include <Irida.hpp>

#include <cstdio>

namespace {

bool run() {
  constexpr int n = 1 << 20;
  const Kokkos::DefaultExecutionSpace exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 32 << 20});

  // Peers read and write SymmetricViews in place. Ordinary Kokkos::Views would work too.
  const Irida::SymmetricView<double*> mine(ctx, "mine", n);
  const Irida::SymmetricView<double*> total(ctx, "total", n);

  const int rank = ctx.rank();
  Kokkos::parallel_for(
      "fill", Kokkos::RangePolicy(exec, 0, n),
      KOKKOS_LAMBDA(int i) { mine(i) = (rank + 1.0) * i; });

  // Ordered on exec like a kernel, so no fence is needed before or after.
  Irida::all_reduce(exec, ctx, total, mine, Irida::Sum{});

  const double factor = 0.5 * ctx.size() * (ctx.size() + 1);
  int wrong = 0;
  Kokkos::parallel_reduce(
      "check", Kokkos::RangePolicy(exec, 0, n),
      KOKKOS_LAMBDA(int i, int& count) { count += total(i) == factor * i ? 0 : 1; }, wrong);
  ctx.fence(exec);

  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0)
    std::printf("all_reduce: %d doubles on %d ranks, %d wrong\n", n, ctx.size(), wrong);
  return wrong == 0;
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
