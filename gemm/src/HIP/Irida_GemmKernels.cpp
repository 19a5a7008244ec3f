#include <HIP/Irida_PipelinedLoop.hpp>
#include <HIP/Irida_Wave.hpp>
#include <impl/kernel/Irida_GemmTeamLoop.hpp>
#include <impl/mainloop/Irida_TiledLoop.hpp>

namespace Irida::Impl {
namespace {

#if defined(KOKKOS_ARCH_AMD_GFX90A) || defined(KOKKOS_ARCH_AMD_GFX942) || \
    defined(KOKKOS_ARCH_AMD_GFX942_APU) || defined(KOKKOS_ARCH_AMD_GFX950)
template <class T>
using Loop = PipelinedLoop<T, Wave>;
#else
template <class T>
using Loop = TiledLoop<T>;
#endif

}  // namespace

GemmKernel gpu_gemm_kernel(Precision precision) {
  return visit_precision(
      precision, []<class T>(std::type_identity<T>) { return GemmTeams<T, Loop<T>>::kernel(); });
}

}  // namespace Irida::Impl
