// C = A B with the columns of B spread over the ranks and all of C on each, in the four patterns.

#include <Irida.hpp>

#include <cstdio>

namespace {

constexpr int rows = 600;
constexpr int depth = 200;
constexpr int columns = 320;  // on each rank

KOKKOS_INLINE_FUNCTION double a_at(int i, int k) {
  return (i + 3 * k) % 11 - 5;
}

KOKKOS_INLINE_FUNCTION double b_at(int k, int j) {
  return (5 * k + j) % 7 - 3;
}

bool run() {
  const Kokkos::DefaultExecutionSpace exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 256 << 20});
  const Kokkos::View<double**> a("A", rows, depth);
  const Kokkos::View<double**> b("B", depth, columns);
  const Irida::SymmetricView<double**> c(ctx, "C", rows, columns * ctx.size());

  const auto over = [&](const auto& view) {
    return Kokkos::MDRangePolicy(exec, {0, 0}, {view.extent_int(0), view.extent_int(1)});
  };
  const int first = ctx.rank() * columns;
  Kokkos::parallel_for("set A", over(a), KOKKOS_LAMBDA(int i, int k) { a(i, k) = a_at(i, k); });
  Kokkos::parallel_for(
      "set B", over(b), KOKKOS_LAMBDA(int k, int j) { b(k, j) = b_at(k, first + j); });

  bool right = true;
  using enum Irida::Overlap;
  for (const Irida::Overlap overlap :
       {BulkSynchronous, ProducerConsumer, FusedSequential, TeamSpecialized}) {
    Kokkos::deep_copy(exec, c.local(), -1);
    const Irida::GemmConfig used = Irida::gemm_all_scatter(exec, ctx, c, a, b, 1, {overlap});

    int wrong = 0;
    Kokkos::parallel_reduce(
        "check", over(c),
        KOKKOS_LAMBDA(int i, int j, int& count) {
          double sum = 0;
          for (int k = 0; k < depth; ++k) sum += a_at(i, k) * b_at(k, j);
          count += c(i, j) == sum ? 0 : 1;
        },
        wrong);
    ctx.fence(exec);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    right = right && wrong == 0;
    if (ctx.rank() == 0) {
      std::printf("%-17s ran as %-17s on %d teams, %d only communicating: %d wrong\n",
                  Irida::to_string(overlap), Irida::to_string(used.overlap), used.teams,
                  used.communication_teams, wrong);
    }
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
