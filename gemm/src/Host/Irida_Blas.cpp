// The only file that sees the declarations of CBLAS. It is left out of unity builds, so that they
// cannot clash with those of a BLAS that Kokkos Kernels includes.

#include <Host/Irida_Blas.hpp>

#include <limits>

#if defined(IRIDA_HAS_MKL)
#include <mkl_cblas.h>
#elif defined(IRIDA_HAS_BLAS)
#include <cblas.h>
#endif

namespace Irida::Impl {
namespace {

std::optional<BlasMatrix> as_blas_matrix(const Matrix& matrix) {
  for (const bool transpose : {false, true}) {
    const Matrix m = transpose ? transposed(matrix) : matrix;
    const bool has_contiguous_columns = m.stride[0] == m.element_bytes || m.extent[0] == 1;
    const std::int64_t pitch = m.extent[1] == 1 ? m.extent[0] : m.stride[1] / m.element_bytes;
    if (has_contiguous_columns && pitch >= m.extent[0] && pitch <= std::numeric_limits<int>::max())
      return BlasMatrix{transpose, m.data, static_cast<int>(m.extent[0]),
                        static_cast<int>(m.extent[1]), static_cast<int>(pitch)};
  }
  return std::nullopt;
}

}  // namespace

std::optional<BlasCall> as_blas_call(const Product& product, const Matrix& out) {
  const std::optional c = as_blas_matrix(out);
  if (!c || product.k() == 0) return std::nullopt;
  const std::optional a = as_blas_matrix(c->transpose ? product.b : product.a);
  const std::optional b = as_blas_matrix(transposed(c->transpose ? product.a : product.b));
  if (!a || !b) return std::nullopt;
  return BlasCall{*a, *b, *c, product.k()};
}

bool multiply_with_blas([[maybe_unused]] Precision precision,
                        [[maybe_unused]] const Product& product,
                        [[maybe_unused]] const Matrix& out) {
#if defined(IRIDA_HAS_BLAS)
  return with_blas_call(precision, product, out, []<class T>(T alpha, const BlasCall& call) {
    const auto gemm =
        std::get<std::is_same_v<T, float> ? 0 : 1>(std::pair(&cblas_sgemm, &cblas_dgemm));
    const auto data = [](const BlasMatrix& m) { return reinterpret_cast<T*>(m.data); };
    const auto& [a, b, c, k] = call;
    gemm(CblasColMajor, a.transpose ? CblasTrans : CblasNoTrans,
         b.transpose ? CblasTrans : CblasNoTrans, c.rows, c.columns, k, alpha, data(a), a.pitch,
         data(b), b.pitch, T{0}, data(c), c.pitch);
  });
#else
  return false;
#endif
}

}  // namespace Irida::Impl
