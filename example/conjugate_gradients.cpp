// Conjugate gradients for a 2-D Poisson problem whose rows are split among the ranks. An Exchange
// fetches the entries that a rank's rows need from others, and all_reduce finishes the dot
// products.

#include <Irida.hpp>

#include <KokkosSparse_CrsMatrix.hpp>
#include <KokkosSparse_spmv.hpp>

#include <cmath>
#include <cstdio>
#include <map>
#include <vector>

namespace {

using Exec = Kokkos::DefaultExecutionSpace;
using Vector = Kokkos::View<double*>;
using Matrix = KokkosSparse::CrsMatrix<double, int, Exec::device_type, void, int>;

constexpr int edge = 60;
constexpr int unknowns = edge * edge;

int first_row_of(int rank, int size) {
  return static_cast<int>(std::int64_t{unknowns} * rank / size);
}

template <class T>
Kokkos::View<T*> on_device(const std::vector<T>& values) {
  const Kokkos::View<T*> view("matrix", values.size());
  Kokkos::deep_copy(view, Kokkos::View<const T*, Kokkos::HostSpace>(values.data(), values.size()));
  return view;
}

/// This rank's rows. Its own entries are the first columns, and each import adds one after them.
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
  return {"A",
          rows,
          rows + static_cast<int>(ghosts.size()),
          starts.back(),
          on_device(values),
          on_device(starts),
          on_device(columns)};
}

bool run() {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 1 << 20});
  std::vector<Irida::Import> imports;
  const Matrix a = assemble(ctx.rank(), ctx.size(), imports);
  const Kokkos::RangePolicy rows(exec, 0, a.numRows());
  const Vector x("x", a.numRows()), r("r", a.numRows()), q("q", a.numRows()), p("p", a.numCols());
  const Irida::Exchange exchange(ctx, imports, p);

  const auto multiply = [&](const Vector& product) {
    exchange.gather(exec, p);
    KokkosSparse::spmv(exec, "N", 1.0, a, p, 0.0, product);
  };
  const Kokkos::View<double> sum("sum");
  const auto dot = [&](const Vector& u, const Vector& v) {
    Kokkos::parallel_reduce(
        "dot", rows, KOKKOS_LAMBDA(int i, double& part) { part += u(i) * v(i); }, sum);
    Irida::all_reduce(exec, ctx, sum, sum);
    double result = 0;
    Kokkos::deep_copy(exec, result, sum);
    ctx.fence(exec);
    return result;
  };

  // The right-hand side comes from a solution that we know.
  const int first = first_row_of(ctx.rank(), ctx.size());
  const auto solution = KOKKOS_LAMBDA(int i) {
    return 2 + Kokkos::sin(0.37 * (first + i));
  };
  Kokkos::parallel_for("solution", rows, KOKKOS_LAMBDA(int i) { p(i) = solution(i); });
  multiply(r);
  Kokkos::parallel_for("start", rows, KOKKOS_LAMBDA(int i) { p(i) = r(i); });

  int iterations = 0;
  for (double residual = dot(r, r); residual > 1e-22 && iterations < unknowns; ++iterations) {
    multiply(q);
    const double alpha = residual / dot(p, q);
    Kokkos::parallel_for(
        "step", rows, KOKKOS_LAMBDA(int i) {
          x(i) += alpha * p(i);
          r(i) -= alpha * q(i);
        });
    const double next = dot(r, r), beta = next / residual;
    Kokkos::parallel_for("direction", rows, KOKKOS_LAMBDA(int i) { p(i) = r(i) + beta * p(i); });
    residual = next;
  }

  // Without the right ghosts, ranks could agree on the solution of another matrix. A row sums to
  // the number of its neighbours that the boundary cuts off, which shows that.
  Kokkos::deep_copy(exec, p, 0.0);
  Kokkos::parallel_for("ones", rows, KOKKOS_LAMBDA(int i) { p(i) = 1; });
  multiply(q);
  Kokkos::parallel_for("error", rows, KOKKOS_LAMBDA(int i) { r(i) = x(i) - solution(i); });
  const double error = std::sqrt(dot(r, r) / unknowns);
  const bool right = dot(p, q) == 4 * edge && error < 1e-9;
  if (ctx.rank() == 0) {
    std::printf("conjugate_gradients: %d iterations on %d ranks, error %.1e, %s\n", iterations,
                ctx.size(), error, right ? "as expected" : "WRONG");
  }
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Kokkos::initialize(argc, argv);
  const bool right = run();
  Kokkos::finalize();
  MPI_Finalize();
  return right ? 0 : 1;
}
