// An iteration of conjugate gradients for (shift - Laplacian) x = b in a periodic box, without a
// stored matrix. It has an exchange of faces and three kernels, of which two end in a dot product.
// Irida's version leaves the dot products on the device, and never fences. MPI's needs them on the
// host.

#include <apps/Cube.hpp>
#include <apps/Scalar.hpp>

#include <Irida_ParallelReduce.hpp>

#include <utility>

namespace Perf {
namespace {

/// Makes the operator positive definite, although the box has no boundary.
constexpr double shift = 0.01;
/// The solver then starts afresh, long before its residual could underflow.
constexpr int iterations_in_a_solve = 32;

/// The solution, the residual, the direction, and the operator times the direction.
struct Vectors {
  double *x, *r, *p, *q;
};

/// q = A p, and p . q.
struct Multiply {
  Cells cells;
  Vectors v;
  Operand<double> earlier;  ///< this rank's share of p . q from other cells

  KOKKOS_FUNCTION void operator()(int item, double& sum) const {
    const Cells::Run run = cells[item];
    double part = item == 0 ? earlier() : 0;
    for (int c = run.begin; c < run.end; ++c) {
      const double p = v.p[c], q = shift * p - cells.laplacian(v.p, c);
      v.q[c] = q;
      part += p * q;
    }
    sum += part;
  }
};

/// x += alpha p, r -= alpha q, and the new r . r.
struct Descend {
  Cells cells;
  Vectors v;
  Operand<double> rr, pq;

  KOKKOS_FUNCTION void operator()(int item, double& sum) const {
    const Cells::Run run = cells[item];
    const double alpha = rr() / pq();
    double part = 0;
    for (int c = run.begin; c < run.end; ++c) {
      const double x = v.x[c] + alpha * v.p[c], r = v.r[c] - alpha * v.q[c];
      v.x[c] = x;
      v.r[c] = r;
      part += r * r;
    }
    sum += part;
  }
};

/// p = r + beta p.
void turn(const Exec& exec, const Cells& cells, const Vectors& v, const Operand<double>& next_rr,
          const Operand<double>& rr) {
  Kokkos::parallel_for(
      "turn", cells.items(exec), KOKKOS_LAMBDA(int item) {
        const Cells::Run run = cells[item];
        const double beta = next_rr() / rr();
        for (int c = run.begin; c < run.end; ++c) v.p[c] = v.r[c] + beta * v.p[c];
      });
}

/// x = 0, and r = p = b.
void start_solve(const Exec& exec, const Cells& cells, const Vectors& v, int rank) {
  Kokkos::parallel_for(
      "start", cells.items(exec), KOKKOS_LAMBDA(int item) {
        const Cells::Run run = cells[item];
        for (int c = run.begin; c < run.end; ++c) {
          v.x[c] = 0;
          v.r[c] = v.p[c] = noise(rank, c) - 0.5;
        }
      });
}

/// Runs a kernel, and sums its dot product over all ranks.
template <class Kernel>
void sum_over_ranks(const AppBench& bench, const Version& version, const std::string& label,
                    const Kernel& kernel, Scalar<double>& result) {
  const Range items = kernel.cells.items(bench.exec);
  result.is_on_device = version.by_irida;
  if (version.by_irida) {
    Irida::parallel_reduce(label, bench.ctx, items, kernel, result.on_device);
  } else {
    Kokkos::parallel_reduce(label, items, kernel, result.on_host);
    MPI_Allreduce(MPI_IN_PLACE, &result.on_host, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
}

void add_solver_row(AppBench& bench, int n, Row first_cells) {
  const Exec& exec = bench.exec;
  const Cube x = make_cube("x", n), r = make_cube("r", n), p = make_cube("p", n),
             q = make_cube("q", n);
  const Vectors v{x.data(), r.data(), p.data(), q.data()};
  const Cells all{n};
  Faces faces(bench, p);

  // A descent with alpha = 0 / 1 only finds b . b, which every solve starts with.
  Scalar<double> bb, rr, next_rr, pq;
  start_solve(exec, all, v, bench.ctx.rank());
  sum_over_ranks(bench, Version{}, "norm", Descend{all, v, {.value = 0}, {.value = 1}}, bb);

  int iteration = 0;
  const auto start = [&] {
    start_solve(exec, all, v, bench.ctx.rank());
    rr.set_on_host(bb.on_host);
    iteration = 0;
  };
  const Kokkos::View<double> interior_pq("interior's p . q");
  const auto multiply_interior = [&](const Cells& cells) {
    Kokkos::parallel_reduce("multiply", cells.items(exec), Multiply{cells, v, {}}, interior_pq);
  };
  const auto step = [&](const Version& version) {
    const Cells rest = faces.exchange(version, p, std::cref(multiply_interior));
    const Operand<double> earlier{.address = version.overlaps ? interior_pq.data() : nullptr};
    sum_over_ranks(bench, version, "multiply", Multiply{rest, v, earlier}, pq);
    sum_over_ranks(bench, version, "descend", Descend{all, v, rr.operand(), pq.operand()}, next_rr);
    if (++iteration == iterations_in_a_solve) {
      start();
    } else {
      turn(exec, all, v, next_rr.operand(), rr.operand());
      std::swap(rr, next_rr);
    }
  };
  bench.add_row(std::move(first_cells),
                {.start = start,
                 .step = step,
                 .state = [&] { return Kokkos::View<double*>(x.data(), x.size()); },
                 .can_overlap = true});
}

}  // namespace

void time_conjugate_gradients(AppBench& bench) {
  add_cube_table(bench, "cg", "an iteration", add_solver_row);
}

}  // namespace Perf
