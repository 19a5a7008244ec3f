#include <Host/Irida_Blas.hpp>

#if defined(IRIDA_HAS_KOKKOS_KERNELS)
#include <KokkosBlas3_gemm.hpp>
#endif

namespace Irida::Impl {

// Without a BLAS of its own, Kokkos Kernels is many times slower than a BLAS that Irida has.
#if defined(IRIDA_HAS_KOKKOS_KERNELS) && \
    (defined(KOKKOSKERNELS_ENABLE_TPL_BLAS) || !defined(IRIDA_HAS_BLAS))
bool multiply_with_kokkos_kernels(const Kokkos::DefaultHostExecutionSpace& exec,
                                  Precision precision, const Product& product, const Matrix& out) {
  if (!fortran_blas_takes_int()) return false;
  return with_blas_call(precision, product, out, [&]<class T>(T alpha, const BlasCall& call) {
    const auto view = [](const BlasMatrix& m) {
      const Kokkos::View<T**, Kokkos::LayoutLeft, Kokkos::HostSpace,
                         Kokkos::MemoryTraits<Kokkos::Unmanaged>>
          padded(reinterpret_cast<T*>(m.data), m.pitch, m.columns);
      return Kokkos::subview(padded, Kokkos::pair(0, m.rows), Kokkos::ALL);
    };
    KokkosBlas::gemm(exec, call.a.transpose ? "T" : "N", call.b.transpose ? "T" : "N", alpha,
                     view(call.a), view(call.b), T{0}, view(call.c));
    exec.fence("Irida::gemm");
  });
}
#else
bool multiply_with_kokkos_kernels(const Kokkos::DefaultHostExecutionSpace&, Precision,
                                  const Product&, const Matrix&) {
  return false;
}
#endif

}  // namespace Irida::Impl
