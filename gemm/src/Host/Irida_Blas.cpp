// The only file that sees the declarations of CBLAS. It is left out of unity builds, so that they
// cannot clash with those of a BLAS that Kokkos Kernels includes.

#include <Host/Irida_Blas.hpp>

#include <cstdint>

#if defined(IRIDA_HAS_MKL)
#include <mkl_cblas.h>
#elif defined(IRIDA_HAS_BLAS)
#include <cblas.h>
#include <dlfcn.h>
#endif

namespace Irida::Impl {
namespace {

/// Where the library that defines `symbol` for this process is loaded; null if none exports it.
const void* library_of(const char* symbol) {
  Dl_info library{};
  return dladdr(dlsym(RTLD_DEFAULT, symbol), &library) != 0 ? library.dli_fbase : nullptr;
}

#if defined(IRIDA_HAS_BLAS)
void* cblas_gemm_for(Precision precision) {
  if (precision == Precision::Float) return reinterpret_cast<void*>(&cblas_sgemm);
  if (precision == Precision::Double) return reinterpret_cast<void*>(&cblas_dgemm);
  return precision == Precision::ComplexFloat ? reinterpret_cast<void*>(&cblas_cgemm)
                                              : reinterpret_cast<void*>(&cblas_zgemm);
}

CBLAS_TRANSPOSE operation_on(const BlasMatrix& matrix) {
  if (matrix.operation == BlasOperation::Plain) return CblasNoTrans;
  return matrix.operation == BlasOperation::Transpose ? CblasTrans : CblasConjTrans;
}
#endif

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

bool multiply_with_blas([[maybe_unused]] const Product& product,
                        [[maybe_unused]] const Matrix& out) {
#if defined(IRIDA_HAS_BLAS)
  // A CBLAS may be a wrapper around whichever Fortran BLAS the process has.
  static const bool is_safe =
      fortran_blas_takes_int() || library_of("cblas_dgemm") == library_of("dgemm_");
  if (!is_safe) return false;
  return with_blas_call(product, out, []<class T>(T alpha, const BlasCall& call) {
    // Every integer argument has a register or a stack slot of 64 bits. If all of those bits are
    // set, the call is right for a CBLAS with integers of either size.
    using Int = std::int64_t;
    using Scalar = std::conditional_t<is_complex<T>, const T*, T>;
    using Gemm = void(Int, Int, Int, Int, Int, Int, Scalar, const void*, Int, const void*, Int,
                      Scalar, void*, Int);
    void* volatile const declared = cblas_gemm_for(call.input);
    auto* gemm = reinterpret_cast<Gemm*>(declared);
    const auto scalar = [](const T& value) -> Scalar {
      if constexpr (is_complex<T>) {
        return &value;
      } else {
        return value;
      }
    };
    gemm(CblasColMajor, operation_on(call.a), operation_on(call.b), call.c.rows, call.c.columns,
         call.k, scalar(alpha), call.a.data, call.a.pitch, call.b.data, call.b.pitch, scalar(T{0}),
         call.c.data, call.c.pitch);
  });
#else
  return false;
#endif
}

}  // namespace Irida::Impl
