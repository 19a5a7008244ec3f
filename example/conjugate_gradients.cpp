// Conjugate gradients for a 2-D Poisson problem whose rows are split among the ranks. An Exchange
// fetches the entries that a rank's rows need from others, and parallel_reduce takes the dot
// products over all ranks. Those stay on the device, so that an iteration needs no fence.

#include "support/Poisson.hpp"

#include <Irida.hpp>

#include <cmath>
#include <cstdio>
#include <utility>
#include <vector>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Poisson::Matrix;
using Poisson::Vector;
using Scalar = Kokkos::View<double>;

constexpr int edge = 60;
constexpr int unknowns = edge * edge;
constexpr int iterations_between_checks = 10;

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

bool run() {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 1 << 20});
  std::vector<Irida::Import> imports;
  const Matrix a = Poisson::assemble(edge, ctx.rank(), ctx.size(), imports);
  const Kokkos::RangePolicy rows(exec, 0, a.rows);
  const Vector x("x", a.rows), r("r", a.rows), p("p", a.rows + imports.size());
  const Irida::Exchange exchange(ctx, imports, p);

  Kokkos::parallel_for("right-hand side", rows, KOKKOS_LAMBDA(int i) { r(i) = a.right_side(i); });
  const int iterations = solve(exec, ctx, exchange, a, x, r, p);

  double squared_error = 0;
  Irida::parallel_reduce(
      "check", ctx, rows,
      KOKKOS_LAMBDA(int i, double& squares) {
        const double difference = x(i) - Poisson::solution_at(a.first + i);
        squares += difference * difference;
      },
      squared_error);
  const double error = std::sqrt(squared_error / unknowns);
  const bool right = error < 1e-9;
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
