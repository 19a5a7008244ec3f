// The only file that sees the declarations of CBLAS. It is left out of unity builds, so that they
// cannot clash with those of a BLAS that Kokkos Kernels includes.

#include <Host/Irida_Blas.hpp>

#include <cstdint>
#include <limits>

#if defined(IRIDA_HAS_MKL)
#include <mkl_cblas.h>
#elif defined(IRIDA_HAS_BLAS)
#include <cblas.h>
#include <dlfcn.h>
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

/// Where the library that defines `symbol` for this process is loaded; null if none exports it.
const void* library_of(const char* symbol) {
  Dl_info library{};
  return dladdr(dlsym(RTLD_DEFAULT, symbol), &library) != 0 ? library.dli_fbase : nullptr;
}

}  // namespace

// The application may link a BLAS with 64-bit integers, whose symbols then take the place of those
// that Irida was built with.
bool fortran_blas_takes_int() {
  static const bool takes_int = [] {
    if (library_of("dgemm_") == nullptr) return true;
    if (library_of("dgemm_") != library_of("ddot_")) return false;
    // This length is 1 as a little-endian int. As a 64-bit integer it is negative, which gives 0.
    const std::int64_t length = 1 - (std::int64_t{1} << 32);
    const std::int64_t step = 1;
    const double x = 1;
    using Dot = double(const void*, const double*, const void*, const double*, const void*);
    return reinterpret_cast<Dot*>(dlsym(RTLD_DEFAULT, "ddot_"))(&length, &x, &step, &x, &step) == 1;
  }();
  return takes_int;
}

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
  // A CBLAS may be a wrapper around whichever Fortran BLAS the process has.
  static const bool is_safe =
      fortran_blas_takes_int() || library_of("cblas_dgemm") == library_of("dgemm_");
  if (!is_safe) return false;
  return with_blas_call(precision, product, out, []<class T>(T alpha, const BlasCall& call) {
    // Every integer argument has a register or a stack slot of 64 bits. If all of those bits are
    // set, the call is right for a CBLAS with integers of either size.
    using Int = std::int64_t;
    using Gemm = void(Int, Int, Int, Int, Int, Int, T, const T*, Int, const T*, Int, T, T*, Int);
    void* volatile const declared = std::is_same_v<T, float>
                                        ? reinterpret_cast<void*>(&cblas_sgemm)
                                        : reinterpret_cast<void*>(&cblas_dgemm);
    auto* gemm = reinterpret_cast<Gemm*>(declared);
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
