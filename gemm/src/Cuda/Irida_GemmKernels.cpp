// For NVIDIA GPUs other than Hopper, whose build takes Irida_HopperKernel.cpp instead.

#include <Cuda/Irida_GemmTuning.hpp>
#include <impl/kernel/Irida_GemmTeamLoop.hpp>
#include <impl/mainloop/Irida_TiledLoop.hpp>

namespace Irida::Impl {

GemmKernel gpu_gemm_kernel(Precision precision) {
  return visit_real_precision<GemmKernel>(precision, []<class Types>(Types) {
    return GemmTeams<Types, TiledLoop<Types>>::kernel(cuda_gemm_tuning<Types>);
  });
}

}  // namespace Irida::Impl
