// A product on the host, which needs the BLAS that the package has found again.

#include <Irida_Gemm.hpp>

extern "C" int run() {
  MPI_Init(nullptr, nullptr);
  bool is_right = false;
  {
    const Kokkos::ScopeGuard kokkos;
    const Irida::Context<Kokkos::HostSpace> ctx(MPI_COMM_WORLD, {.heap_bytes = 0});
    const Kokkos::View<double**, Kokkos::HostSpace> a("a", 1, 1), c("c", ctx.size(), 1);
    a(0, 0) = 2 + ctx.rank();
    Irida::gemm_all_scatter(Kokkos::DefaultHostExecutionSpace(), ctx, c, a, a, 0);
    is_right = c(0, 0) == 4 && c(1, 0) == 9;
  }
  MPI_Finalize();
  return is_right ? 0 : 1;
}
