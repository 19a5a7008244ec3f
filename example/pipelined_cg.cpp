// The pipelined conjugate gradients of Ghysels and Vanroose (Parallel Computing 40, 2014). An
// iteration has one all-reduce, which travels while the matrix is applied. So do the ghosts.
//
// Usage: irida_example_pipelined_cg [EDGE]

#include "support/Arguments.hpp"
#include "support/Poisson.hpp"

#include <Irida.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Poisson::Matrix;
using Poisson::Vector;
using Rows = Kokkos::RangePolicy<Exec>;

constexpr int iterations_between_checks = 10;

/// The two dot products of an iteration.
struct Dots {
  double rr = 0, wr = 0;

  KOKKOS_FUNCTION Dots operator+(const Dots& other) const noexcept {
    return {rr + other.rr, wr + other.wr};
  }
  KOKKOS_FUNCTION void operator+=(const Dots& other) { *this = *this + other; }
};

struct Steps {
  double alpha, beta, last_rr;
};

/// out = a v. The rows that need no ghosts come first, while those are on their way.
void multiply(const Exec& exec, const Irida::Exchange& exchange, const Matrix& a, const Vector& out,
              const Vector& v) {
  const auto rows = [&](int first, int end) {
    Kokkos::parallel_for(
        "multiply", Rows(exec, first, end), KOKKOS_LAMBDA(int i) { out(i) = a.row_times(i, v); });
  };
  const int low = std::min(a.edge, a.rows), high = std::max(low, a.rows - a.edge);
  exchange.gather_begin(exec, v);
  rows(low, high);
  exchange.gather_end(exec, v);
  rows(0, low);
  rows(high, a.rows);
}

/// Solves a x = b, starting from x = 0, and returns the number of iterations. `r` has b at first,
/// and then the residual. It has room for the ghosts.
int solve(const Exec& exec, const Irida::Context<>& ctx, const Irida::Exchange& exchange,
          const Matrix& a, const Vector& x, const Vector& r) {
  const Rows rows(exec, 0, a.rows);
  // Always w = a r, q = a w, s = a p and z = a s.
  const Vector w("w", r.size()), q("q", a.rows), p("p", a.rows), s("s", a.rows), z("z", a.rows);
  const Kokkos::View<Dots> dots("dots");
  const Kokkos::View<Steps> steps("steps");
  multiply(exec, exchange, a, w, r);

  for (int iteration = 0; iteration < a.edge * a.edge; ++iteration) {
    // The steps start as zeros, so the first update only takes the dot products.
    Kokkos::parallel_reduce(
        "update", rows,
        KOKKOS_LAMBDA(int i, Dots& sum) {
          const auto [alpha, beta, last_rr] = steps();
          z(i) = q(i) + beta * z(i);
          s(i) = w(i) + beta * s(i);
          p(i) = r(i) + beta * p(i);
          x(i) += alpha * p(i);
          r(i) -= alpha * s(i);
          w(i) -= alpha * z(i);
          sum += Dots{r(i) * r(i), w(i) * r(i)};
        },
        dots);
    auto pending = Irida::all_reduce_begin(exec, ctx, dots, dots);
    multiply(exec, exchange, a, q, w);
    pending.end(exec);
    Kokkos::parallel_for(
        "steps", Rows(exec, 0, 1), KOKKOS_LAMBDA(int) {
          const auto [rr, wr] = dots();
          const Steps last = steps();
          const double beta = last.last_rr > 0 ? rr / last.last_rr : 0;
          const double ps = beta > 0 ? wr - beta * rr / last.alpha : wr;
          steps() = {rr > 0 ? rr / ps : 0, beta, rr};
        });

    // Only here does the host wait. All ranks see the same residual, and so stop together.
    if (iteration % iterations_between_checks != 0) continue;
    Dots latest;
    Kokkos::deep_copy(exec, latest, dots);
    ctx.fence(exec);
    if (std::sqrt(latest.rr) < 1e-8 * a.edge) return iteration;
  }
  return a.edge * a.edge;
}

bool run(int edge) {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 4 << 20});
  std::vector<Irida::Import> imports;
  const Matrix a = Poisson::assemble(edge, ctx.rank(), ctx.size(), imports);
  const Rows rows(exec, 0, a.rows);
  const Vector x("x", a.rows), r("r", a.rows + imports.size());
  const Irida::Exchange exchange(ctx, imports, r);
  Kokkos::parallel_for("right-hand side", rows, KOKKOS_LAMBDA(int i) { r(i) = a.right_side(i); });

  ctx.fence(exec);
  const double began = MPI_Wtime();
  const int iterations = solve(exec, ctx, exchange, a, x, r);
  const double milliseconds = 1e3 * (MPI_Wtime() - began) / iterations;

  double squared_error = 0;
  Irida::parallel_reduce(
      "check", ctx, rows,
      KOKKOS_LAMBDA(int i, double& squares) {
        const double difference = x(i) - Poisson::solution_at(a.first + i);
        squares += difference * difference;
      },
      squared_error);
  const double error = std::sqrt(squared_error) / edge;
  const bool right = error < 1e-8 * edge * edge / 19;  // over the matrix's least eigenvalue
  if (ctx.rank() == 0) {
    std::printf("pipelined_cg: %d iterations of %.3f ms on %d ranks, error %.1e, %s\n", iterations,
                milliseconds, ctx.size(), error, right ? "as expected" : "WRONG");
  }
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  int thread_level = 0;  // a progress thread needs MPI_THREAD_MULTIPLE
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &thread_level);
  Kokkos::initialize(argc, argv);
  const long edge = argc == 1 ? 60 : count_in(argc == 2 ? argv[1] : "", 30, 10'000);
  if (edge < 0) std::fputs("Usage: irida_example_pipelined_cg [EDGE], from 30 to 10000\n", stderr);
  const bool right = edge > 0 && run(static_cast<int>(edge));
  Kokkos::finalize();
  MPI_Finalize();
  return right ? 0 : 1;
}
