#include <Host/Irida_Blas.hpp>
#include <Host/Irida_BlockedLoop.hpp>
#include <impl/kernel/Irida_GemmTeamLoop.hpp>

namespace Irida::Impl {
namespace {

/// One kernel serves all elements, since a CPU can choose its loop for each tile.
struct AnyElements {
  using Input = std::byte;
  using Outputs = TypeList<Half, BFloat, float, double>;
};

/// BLAS where it can take the tile, and otherwise the portable loop.
struct HostLoop {
  static constexpr bool has_feeder = false;

  KOKKOS_FUNCTION void multiply(const SingleThread&, [[maybe_unused]] const Product& product,
                                [[maybe_unused]] std::int64_t top,
                                [[maybe_unused]] std::int64_t left,
                                [[maybe_unused]] const Matrix& out) const {
    KOKKOS_IF_ON_HOST((multiply_on_host(product, top, left, out);))
  }

  static void multiply_on_host(Product tile, std::int64_t top, std::int64_t left,
                               const Matrix& out) {
    tile.a = part_of(tile.a, {top, 0, out.extent[0], tile.k()});
    tile.b = part_of(tile.b, {left, 0, out.extent[1], tile.k()});
    if (multiply_with_blas(tile, out)) return;
    for_each_element_type([&]<class Types>(Types row) {
      if (row.precision == tile.input) BlockedLoop<Types>::multiply(tile, out);
    });
  }

  static void launch(const Instance& instance, const std::string& label, int teams,
                     const GemmPlan& plan) {
    instance.launch_on_host(label, teams, [&](int thread, int threads) {
      HostLoop loop;
      // The ranks have agreed on no more teams than can run, so each thread should get just one.
      for (int team = thread; team < teams; team += threads)
        run_gemm_team<AnyElements>(SingleThread{}, team, plan, loop);
    });
  }
};

}  // namespace

GemmKernel host_gemm_kernel(Precision precision) {
  return {.alignment = bytes_of(real_part_of(precision)), .launch = HostLoop::launch};
}

}  // namespace Irida::Impl
