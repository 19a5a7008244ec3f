// Products by the libraries that the build found.

#include <Host/Irida_Blas.hpp>

#if defined(IRIDA_HAS_KOKKOS_KERNELS)
#include <KokkosBlas3_gemm.hpp>
#endif

#include <limits>
#include <optional>

namespace Irida::Impl {
namespace {

using Columns = BlasCall::Columns;

std::optional<Columns> as_columns(const Matrix& matrix) {
  for (const char operation : {'N', 'T'}) {
    const Matrix m = operation == 'N' ? matrix : transposed(matrix);
    const std::int64_t pitch = m.extent[1] == 1 ? m.extent[0] : m.stride[1] / m.element_bytes;
    if ((m.stride[0] == m.element_bytes || m.extent[0] == 1) && pitch >= m.extent[0] &&
        pitch <= std::numeric_limits<int>::max()) {
      return Columns{operation, m.data, static_cast<int>(m.extent[0]),
                     static_cast<int>(m.extent[1]), static_cast<int>(pitch)};
    }
  }
  return std::nullopt;
}

/// Calls gemm(alpha, call), with an alpha of the elements' type.
template <class Gemm>
bool multiply_with(const Gemm& gemm, Precision precision, const Product& product,
                   const Matrix& out) {
  const std::optional call = as_blas_call(product, out);
  if (!call || precision < Precision::Float) return false;
  return precision == Precision::Float ? gemm(static_cast<float>(product.alpha), *call)
                                       : gemm(product.alpha, *call);
}

#if defined(IRIDA_HAS_BLAS)

/// Fortran passes the lengths of the two strings last.
template <class T>
using FortranGemm = void(const char*, const char*, const int*, const int*, const int*, const T*,
                         const void*, const int*, const void*, const int*, const T*, void*,
                         const int*, std::size_t, std::size_t);
}  // namespace

// The symbols are named here so that no other header's declarations of them can clash.
FortranGemm<float> blas_gemm __asm__("sgemm_");
FortranGemm<double> blas_gemm __asm__("dgemm_");

namespace {

template <class T>
bool call_blas(T alpha, const BlasCall& call) {
  const auto& [a, b, c, depth] = call;
  const T beta = 0;
  blas_gemm(&a.operation, &b.operation, &c.rows, &c.columns, &depth, &alpha, a.data, &a.pitch,
            b.data, &b.pitch, &beta, c.data, &c.pitch, 1, 1);
  return true;
}

#else

template <class T>
bool call_blas(T, const BlasCall&) {
  return false;
}

#endif

// Without a BLAS of its own, Kokkos Kernels is many times slower than one that Irida has.
#if defined(IRIDA_HAS_KOKKOS_KERNELS) && \
    (defined(KOKKOSKERNELS_ENABLE_TPL_BLAS) || !defined(IRIDA_HAS_BLAS))

template <class T>
bool call_kokkos_kernels(const Kokkos::DefaultHostExecutionSpace& exec, T alpha,
                         const BlasCall& call) {
  const auto& [a, b, c, depth] = call;
  const auto view = [](const Columns& m) {
    const Kokkos::View<T**, Kokkos::LayoutLeft, Kokkos::HostSpace,
                       Kokkos::MemoryTraits<Kokkos::Unmanaged>>
        padded(reinterpret_cast<T*>(m.data), m.pitch, m.columns);
    return Kokkos::subview(padded, Kokkos::pair(0, m.rows), Kokkos::ALL);
  };
  KokkosBlas::gemm(exec, a.operation == 'N' ? "N" : "T", b.operation == 'N' ? "N" : "T", alpha,
                   view(a), view(b), T{0}, view(c));
  exec.fence("Irida::gemm");
  return true;
}

#else

template <class T>
bool call_kokkos_kernels(const Kokkos::DefaultHostExecutionSpace&, T, const BlasCall&) {
  return false;
}

#endif

}  // namespace

std::optional<BlasCall> as_blas_call(const Product& product, const Matrix& out) {
  const std::optional c = as_columns(out);
  if (!c || product.depth() == 0) return std::nullopt;
  const bool flipped = c->operation == 'T';
  const std::optional a = as_columns(flipped ? product.y : product.x);
  const std::optional b = as_columns(transposed(flipped ? product.x : product.y));
  if (!a || !b) return std::nullopt;
  return BlasCall{*a, *b, *c, product.depth()};
}

bool multiply_with_blas(Precision precision, const Product& product, const Matrix& out) {
  return multiply_with([](const auto&... all) { return call_blas(all...); }, precision, product,
                       out);
}

bool multiply_with_kokkos_kernels(const Kokkos::DefaultHostExecutionSpace& exec,
                                  Precision precision, const Product& product, const Matrix& out) {
  return multiply_with([&](const auto&... all) { return call_kokkos_kernels(exec, all...); },
                       precision, product, out);
}

}  // namespace Irida::Impl
