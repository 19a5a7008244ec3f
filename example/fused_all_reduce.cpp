// y = A x with the columns of A spread over the ranks. Each team sums its tile of y across the
// ranks as soon as it has computed its own part, inside the same kernel.

#include <Irida.hpp>

#include <cstdio>

namespace {

using Team = Kokkos::TeamPolicy<>::member_type;

constexpr int rows = 4096;
constexpr int columns = 100;  // on each rank
constexpr int tile_rows = 256;

KOKKOS_INLINE_FUNCTION double row_times_x(int row, int first_column, int last_column) {
  double sum = 0;
  for (int column = first_column; column < last_column; ++column)
    sum += ((row + 3 * column) % 11) * (column % 5 - 2);
  return sum;
}

bool run() {
  const Kokkos::DefaultExecutionSpace exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 4 << 20});
  const Kokkos::View<double*> y("y", rows);
  const int first = ctx.rank() * columns;

  constexpr int teams = 4;
  const Irida::TeamWorkspace workspace(ctx, teams);
  const Irida::TraceLabel label(ctx, "my computation");  // for IRIDA_TRACE
  Kokkos::parallel_for(
      "multiply and sum", Kokkos::TeamPolicy(exec, teams, Kokkos::AUTO),
      KOKKOS_LAMBDA(const Team& team) {
        for (int top = team.league_rank() * tile_rows; top < rows; top += teams * tile_rows) {
          const Irida::TraceSpan span(label, team);
          const auto tile = Kokkos::subview(y, Kokkos::pair(top, top + tile_rows));
          Kokkos::parallel_for(Kokkos::TeamVectorRange(team, tile.size()), [&](int i) {
            tile(i) = row_times_x(top + i, first, first + columns);
          });
          Irida::Team::all_reduce(team, workspace, tile, tile, Irida::Sum{});
        }
      });
  ctx.fence(exec);

  const int all_columns = ctx.size() * columns;
  int wrong = 0;
  Kokkos::parallel_reduce(
      "check", Kokkos::RangePolicy(exec, 0, rows),
      KOKKOS_LAMBDA(int i, int& count) { count += y(i) == row_times_x(i, 0, all_columns) ? 0 : 1; },
      wrong);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (ctx.rank() == 0)
    std::printf("fused_all_reduce: %d rows on %d ranks, %d wrong\n", rows, ctx.size(), wrong);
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
