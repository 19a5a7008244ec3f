#include <HIP/Irida_GemmTuning.hpp>
#include <HIP/Irida_PipelinedLoop.hpp>
#include <HIP/Irida_Wave.hpp>
#include <impl/kernel/Irida_GemmTeamLoop.hpp>
#include <impl/mainloop/Irida_TiledLoop.hpp>

namespace Irida::Impl {
namespace {

#if defined(KOKKOS_ARCH_AMD_GFX90A) || defined(KOKKOS_ARCH_AMD_GFX942) || \
    defined(KOKKOS_ARCH_AMD_GFX942_APU) || defined(KOKKOS_ARCH_AMD_GFX950)
template <class Types>
using Loop = PipelinedLoop<Types, Wave>;
#elif defined(KOKKOS_ARCH_AMD_GFX1250)  // Kokkos 5.2 does not know this GPU yet
template <class Types>
using Loop = std::conditional_t<std::is_same_v<typename Types::Input, double>, TiledLoop<Types>,
                                PipelinedLoop<Types, Wave>>;
#else
template <class Types>
using Loop = TiledLoop<Types>;
#endif

template <class Types>
constexpr GpuGemmTuning tuning =
    std::is_same_v<Loop<Types>, TiledLoop<Types>>
        ? for_portable_loop<Types>(hip_gemm_tuning<Types>, hip_gemm_tuning<Types>.split_teams)
        : hip_gemm_tuning<Types>;

}  // namespace

GemmKernel gpu_gemm_kernel(Precision precision) {
  return visit_real_precision<GemmKernel>(precision, []<class Types>(Types) {
    return GemmTeams<Types, Loop<Types>>::kernel(tuning<Types>);
  });
}

}  // namespace Irida::Impl
