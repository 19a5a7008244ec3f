// Conjugate gradients for a 2-D Poisson problem whose rows are split among the ranks. An Exchange
// fetches the entries that a rank's rows need from others, and parallel_reduce takes the dot
// products over all ranks. Those stay on the device, so that an iteration needs no fence.

#include <Irida.hpp>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <map>
#include <utility>
#include <vector>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Vector = Kokkos::View<double*>;
using Scalar = Kokkos::View<double>;

constexpr int edge = 60;
constexpr int unknowns = edge * edge;
constexpr int iterations_between_checks = 10;

/// This rank's rows, in the compressed sparse row format.
struct Matrix {
  int rows;
  Kokkos::View<int*> starts, columns;
  Kokkos::View<double*> values;

  KOKKOS_FUNCTION double row_times(int row, const Vector& v) const {
    double sum = 0;
    for (int k = starts(row); k < starts(row + 1); ++k) sum += values(k) * v(columns(k));
    return sum;
  }
};

int first_row_of(int rank, int size) {
  return static_cast<int>(std::int64_t{unknowns} * rank / size);
}

template <class T>
Kokkos::View<T*> on_device(const std::vector<T>& values) {
  const Kokkos::View<T*> view("matrix", values.size());
  Kokkos::deep_copy(view, Kokkos::View<const T*, Kokkos::HostSpace>(values.data(), values.size()));
  return view;
}

/// This rank's own entries are the first columns, and each import adds one after them.
Matrix assemble(int rank, int size, std::vector<Irida::Import>& imports) {
  const int first = first_row_of(rank, size), rows = first_row_of(rank + 1, size) - first;
  std::map<int, int> ghosts;
  const auto column_of = [&](int global) {
    if (global >= first && global < first + rows) return global - first;
    const auto [ghost, is_new] = ghosts.try_emplace(global, rows + static_cast<int>(ghosts.size()));
    int owner = 0;
    while (first_row_of(owner + 1, size) <= global) ++owner;
    if (is_new)
      imports.push_back(
          {.rank = owner, .from = global - first_row_of(owner, size), .to = ghost->second});
    return ghost->second;
  };

  std::vector<int> starts{0}, columns;
  std::vector<double> values;
  for (int row = first; row < first + rows; ++row) {
    for (const int step : {-edge, -1, 0, 1, edge}) {
      const int global = row + step;
      if (global < 0 || global >= unknowns || (std::abs(step) == 1 && global / edge != row / edge))
        continue;
      columns.push_back(column_of(global));
      values.push_back(step == 0 ? 4 : -1);
    }
    starts.push_back(static_cast<int>(columns.size()));
  }
  return {rows, on_device(starts), on_device(columns), on_device(values)};
}

/// Solves a x = b, starting from x = 0, and returns the number of iterations. `r` has b at first,
/// and then the residual. `p` has room for the ghosts.
int solve(const Exec& exec, const Irida::Context<>& ctx, const Irida::Exchange& exchange,
          const Matrix& a, const Vector& x, const Vector& r, const Vector& p) {
  const Kokkos::RangePolicy rows(exec, 0, a.rows);
  const Vector q("q", a.rows);
  Scalar rr("r . r"), next_rr("next r . r"), pq("p . q");
  Irida::parallel_reduce(
      "start", ctx, rows,
      KOKKOS_LAMBDA(int i, double& sum) {
        p(i) = r(i);
        sum += r(i) * r(i);
      },
      rr);

  for (int iteration = 1; iteration <= unknowns; ++iteration) {
    exchange.gather(exec, p);
    Irida::parallel_reduce(
        "multiply", ctx, rows,
        KOKKOS_LAMBDA(int i, double& sum) {
          q(i) = a.row_times(i, p);
          sum += p(i) * q(i);
        },
        pq);
    Irida::parallel_reduce(
        "descend", ctx, rows,
        KOKKOS_LAMBDA(int i, double& sum) {
          const double alpha = pq() > 0 ? rr() / pq() : 0;  // x may be exact before it is checked
          x(i) += alpha * p(i);
          r(i) -= alpha * q(i);
          sum += r(i) * r(i);
        },
        next_rr);
    Kokkos::parallel_for(
        "turn", rows, KOKKOS_LAMBDA(int i) {
          const double beta = rr() > 0 ? next_rr() / rr() : 0;
          p(i) = r(i) + beta * p(i);
        });
    std::swap(rr, next_rr);

    // Only here does the host wait. All ranks see the same residual, and so stop together.
    if (iteration % iterations_between_checks != 0) continue;
    double residual = 0;
    Kokkos::deep_copy(exec, residual, rr);
    ctx.fence(exec);
    if (residual < 1e-22) return iteration;
  }
  return unknowns;
}

KOKKOS_INLINE_FUNCTION double solution_at(int row) {
  return 2 + Kokkos::sin(0.37 * row);
}

bool run() {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 1 << 20});
  std::vector<Irida::Import> imports;
  const Matrix a = assemble(ctx.rank(), ctx.size(), imports);
  const Kokkos::RangePolicy rows(exec, 0, a.rows);
  const Vector x("x", a.rows), r("r", a.rows), p("p", a.rows + imports.size());
  const Irida::Exchange exchange(ctx, imports, p);

  // The right-hand side comes from a solution that we know.
  const int first = first_row_of(ctx.rank(), ctx.size());
  Kokkos::parallel_for("solution", rows, KOKKOS_LAMBDA(int i) { p(i) = solution_at(first + i); });
  exchange.gather(exec, p);
  Kokkos::parallel_for("right-hand side", rows, KOKKOS_LAMBDA(int i) { r(i) = a.row_times(i, p); });

  const int iterations = solve(exec, ctx, exchange, a, x, r, p);

  // Without the right ghosts, ranks could agree on the solution of another matrix. A row sums to
  // the number of its neighbours that the boundary cuts off, which shows that.
  Kokkos::deep_copy(exec, p, 0.0);
  Kokkos::parallel_for("ones", rows, KOKKOS_LAMBDA(int i) { p(i) = 1; });
  exchange.gather(exec, p);
  double cut_off = 0, squared_error = 0;
  Irida::parallel_reduce(
      "check", ctx, rows,
      KOKKOS_LAMBDA(int i, double& row_sums, double& squares) {
        const double difference = x(i) - solution_at(first + i);
        row_sums += a.row_times(i, p);
        squares += difference * difference;
      },
      cut_off, squared_error);
  const double error = std::sqrt(squared_error / unknowns);
  const bool right = cut_off == 4 * edge && error < 1e-9;
  if (ctx.rank() == 0) {
    std::printf("conjugate_gradients: %d iterations on %d ranks, error %.1e, %s\n", iterations,
                ctx.size(), error, right ? "as expected" : "WRONG");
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
