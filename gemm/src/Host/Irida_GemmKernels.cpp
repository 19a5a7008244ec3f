#include <Host/Irida_Blas.hpp>
#include <Host/Irida_BlockedLoop.hpp>
#include <impl/kernel/Irida_GemmTeamLoop.hpp>

namespace Irida::Impl {
namespace {

/// BLAS where it can take the tile, and otherwise the portable loop.
template <class Types>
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
    const Product tile{part_of(product.a, {top, 0, out.extent[0], product.k()}),
                       part_of(product.b, {left, 0, out.extent[1], product.k()}), product.alpha};
    constexpr auto row = element_traits<typename Types::Input, typename Types::Output>();
    if (!multiply_with_blas(row.precision, tile, out)) BlockedLoop<Types>::multiply(tile, out);
  }

  static void launch(const Instance& instance, const std::string& label, int teams,
                     const GemmPlan& plan) {
    instance.launch_on_host(label, teams, [&](int thread, int threads) {
      HostLoop loop;
      // The ranks have agreed on no more teams than can run, so each thread should get just one.
      for (int team = thread; team < teams; team += threads)
        run_gemm_team<Types>(SingleThread{}, team, plan, loop);
    });
  }
};

}  // namespace

GemmKernel host_gemm_kernel(Precision precision) {
  return visit_precision<GemmKernel>(precision, []<class Types>(Types) {
    return GemmKernel{.alignment = sizeof(typename Types::Input),
                      .launch = HostLoop<Types>::launch};
  });
}

}  // namespace Irida::Impl
