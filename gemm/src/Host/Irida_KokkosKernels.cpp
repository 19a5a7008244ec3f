#include <Host/Irida_Blas.hpp>

#if defined(IRIDA_HAS_KOKKOS_KERNELS)
#include <KokkosBlas3_gemm.hpp>
#endif

namespace Irida::Impl {

// Without a BLAS of its own, Kokkos Kernels is many times slower than a BLAS that Irida has.
#if defined(IRIDA_HAS_KOKKOS_KERNELS) && \
    (defined(KOKKOSKERNELS_ENABLE_TPL_BLAS) || !defined(IRIDA_HAS_BLAS))
bool multiply_with_kokkos_kernels(const Kokkos::DefaultHostExecutionSpace& exec,
                                  const Product& product, const Matrix& out) {
  // Kokkos Kernels is seldom built for complex numbers, and would then compile its slow loops here.
  if (!fortran_blas_takes_int() || has_imaginary_part(product.input)) return false;
  return with_blas_call(product, out, [&]<class T>(T alpha, const BlasCall& call) {
    if constexpr (!is_complex<T>) {
      const auto view = [](const BlasMatrix& m) {
        const Kokkos::View<T**, Kokkos::LayoutLeft, Kokkos::HostSpace,
                           Kokkos::MemoryTraits<Kokkos::Unmanaged>>
            padded(reinterpret_cast<T*>(m.data), m.pitch, m.columns);
        return Kokkos::subview(padded, Kokkos::pair(0, m.rows), Kokkos::ALL);
      };
      const auto mode = [](const BlasMatrix& m) {
        return m.operation == BlasOperation::Plain ? "N" : "T";
      };
      KokkosBlas::gemm(exec, mode(call.a), mode(call.b), alpha, view(call.a), view(call.b), T{0},
                       view(call.c));
      exec.fence("Irida::gemm");
    }
  });
}
#else
bool multiply_with_kokkos_kernels(const Kokkos::DefaultHostExecutionSpace&, const Product&,
                                  const Matrix&) {
  return false;
}
#endif

}  // namespace Irida::Impl
