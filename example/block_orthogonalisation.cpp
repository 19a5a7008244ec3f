// Makes the columns of a tall complex matrix orthonormal, one block of columns at a time, as block
// eigensolvers and Krylov methods do. The rows are spread over the ranks.
//
// For each block W, twice: subtract its components along the finished columns Q, and then make its
// own columns orthonormal by Cholesky QR. Only the small matrices Q^H W and W^H W are communicated.

#include <Irida.hpp>

#include <cstdio>

namespace {

using Complex = Kokkos::complex<double>;
using Matrix = Kokkos::View<Complex**, Kokkos::LayoutLeft>;
using Exec = Kokkos::DefaultExecutionSpace;

constexpr int rows = 10'000;  // on each rank
constexpr int block = 8;
constexpr int columns = 3 * block;

/// Columns that are nearly parallel: a wave that all share, and a faint one of their own.
KOKKOS_INLINE_FUNCTION Complex entry(int row, int column) {
  const double phase = 1e-3 * row;
  return Kokkos::polar(1.0, phase) + Kokkos::polar(1e-4, phase * phase * (column + 1));
}

/// Overwrites the upper triangle of G with R, where G = R^H R.
void factorise(const Exec& exec, const Matrix& g) {
  Kokkos::parallel_for(
      "Cholesky", Kokkos::RangePolicy(exec, 0, 1), KOKKOS_LAMBDA(int) {
        for (int j = 0; j < block; ++j) {
          for (int i = 0; i <= j; ++i) {
            Complex rest = g(i, j);
            for (int k = 0; k < i; ++k) rest -= Kokkos::conj(g(k, i)) * g(k, j);
            g(i, j) = i == j ? Complex(Kokkos::sqrt(rest.real())) : rest / g(i, i);
          }
        }
      });
}

/// The block of `v` that starts at column `first`. No step waits for a GPU.
void orthogonalise(const Exec& exec, const Irida::Context<>& ctx, const Matrix& v, int first,
                   const Matrix& overlaps, const Matrix& r) {
  const auto q = Kokkos::subview(v, Kokkos::ALL, Kokkos::pair(0, first));
  const auto w = Kokkos::subview(v, Kokkos::ALL, Kokkos::pair(first, first + block));
  const auto s = Kokkos::subview(overlaps, Kokkos::pair(0, first), Kokkos::ALL);
  const Kokkos::RangePolicy each_row(exec, 0, rows);

  Irida::gemm_all_reduce(exec, ctx, s, Irida::adjoint(q), w);
  Kokkos::parallel_for(
      "W -= Q S", each_row, KOKKOS_LAMBDA(int i) {
        for (int j = 0; j < block; ++j) {
          for (int k = 0; k < first; ++k) w(i, j) -= q(i, k) * s(k, j);
        }
      });

  Irida::gemm_all_reduce(exec, ctx, r, Irida::adjoint(w), w);
  factorise(exec, r);
  Kokkos::parallel_for(
      "W = W / R", each_row, KOKKOS_LAMBDA(int i) {
        for (int j = 0; j < block; ++j) {
          for (int k = 0; k < j; ++k) w(i, j) -= w(i, k) * r(k, j);
          w(i, j) /= r(j, j);
        }
      });
}

/// The Frobenius norm of V^H V - I, which is summed here without Irida.
double loss_of_orthogonality(const Matrix& v) {
  const auto mine = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), v);
  Complex gram[columns][columns] = {};
  for (int i = 0; i < columns; ++i) {
    for (int j = 0; j < columns; ++j) {
      for (int k = 0; k < rows; ++k) gram[i][j] += Kokkos::conj(mine(k, i)) * mine(k, j);
    }
  }
  MPI_Allreduce(MPI_IN_PLACE, gram, 2 * columns * columns, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  double squares = 0;
  for (int i = 0; i < columns; ++i) {
    for (int j = 0; j < columns; ++j)
      squares += Kokkos::pow(Kokkos::abs(gram[i][j] - (i == j ? 1.0 : 0.0)), 2);
  }
  return Kokkos::sqrt(squares);
}

bool run() {
  const Exec exec;
  const Irida::Context ctx(MPI_COMM_WORLD, {.heap_bytes = 1 << 20});
  const Matrix v("V", rows, columns), overlaps("S", columns, block), r("R", block, block);
  const int top = ctx.rank() * rows;
  Kokkos::parallel_for(
      "set V", Kokkos::RangePolicy(exec, 0, rows), KOKKOS_LAMBDA(int i) {
        for (int j = 0; j < columns; ++j) v(i, j) = entry(top + i, j);
      });

  for (int first = 0; first < columns; first += block) {
    // The first pass leaves errors that grow with the square of the condition number.
    for (int pass = 0; pass < 2; ++pass) orthogonalise(exec, ctx, v, first, overlaps, r);
  }
  ctx.fence(exec);

  const double loss = loss_of_orthogonality(v);
  if (ctx.rank() == 0)
    std::printf("%d by %d: |V^H V - I| = %.1e\n", rows * ctx.size(), columns, loss);
  return loss < 1e-12;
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
