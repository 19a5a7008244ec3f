// For NVIDIA GPUs other than Hopper, whose build takes Irida_HopperKernel.cpp instead.

#include <impl/kernel/Irida_GemmTeamLoop.hpp>
#include <impl/mainloop/Irida_TiledLoop.hpp>

namespace Irida::Impl {

GemmKernel gpu_gemm_kernel(Precision precision) {
  return visit_precision(precision, []<class T>(std::type_identity<T>) {
    return GemmTeams<T, TiledLoop<T>>::kernel();
  });
}

}  // namespace Irida::Impl
