#include <Host/Irida_Blas.hpp>
#include <Host/Irida_BlockedLoop.hpp>
#include <impl/kernel/Irida_GemmTeamLoop.hpp>

namespace Irida::Impl {
namespace {

template <class T>
struct HostLoop {
  static constexpr bool has_feeder = false;

  KOKKOS_FUNCTION void multiply(const SingleThread&, [[maybe_unused]] const Product& product,
                                [[maybe_unused]] std::int64_t top,
                                [[maybe_unused]] std::int64_t left,
                                [[maybe_unused]] const Matrix& out) const {
    KOKKOS_IF_ON_HOST((multiply_on_host(product, top, left, out);))
  }

  static void multiply_on_host(const Product& product, std::int64_t top, std::int64_t left,
                               const Matrix& out) {
    const Product tile{part_of(product.x, {top, 0, out.extent[0], product.depth()}),
                       part_of(product.y, {left, 0, out.extent[1], product.depth()}),
                       product.alpha};
    if (!multiply_with_blas(precision_of<T>, tile, out)) BlockedLoop<T>::multiply(tile, out);
  }
};

template <class T>
GemmKernel kernel_for() {
  const auto run = [](const void* job, int team, int) {
    HostLoop<T> loop;
    run_gemm_team<T>(SingleThread{}, team, *static_cast<const GemmJob*>(job), loop);
  };
  return {0, 0, sizeof(T), nullptr, run};
}

}  // namespace

GemmKernel host_gemm_kernel(Precision precision) {
  return visit_precision(precision, []<class T>(std::type_identity<T>) { return kernel_for<T>(); });
}

}  // namespace Irida::Impl
