#include <Cuda/Irida_CommonRuntime.hpp>
#include <Cuda/Irida_Tuning.hpp>
#include <impl/mpi/Irida_Environment.hpp>

#include <dlfcn.h>

#include <cstdlib>

namespace Irida::Impl {
namespace {

/// Open MPI 4's query says only whether it was built with CUDA, and conda-forge's build has CUDA
/// switched off at run time. Its variable opal_cuda_support says whether it is on.
bool mpi_takes_cuda_memory() {
  const auto* is_on = static_cast<const bool*>(dlsym(RTLD_DEFAULT, "opal_cuda_support"));
  return (is_on == nullptr || *is_on) && mpi_reports_gpu_support({"MPIX_Query_cuda_support"});
}

class CudaRuntime final : public CommonRuntime {
 public:
  using CommonRuntime::CommonRuntime;

  GpuInfo info() override {
    GpuInfo gpu = CommonRuntime::info();
    gpu.compute_units = attribute(cudaDevAttrMultiProcessorCount);
    gpu.host_atomics = attribute(cudaDevAttrHostNativeAtomicSupported) != 0;
    // If MPS limits this process to a share of the GPU, only that share's SMs were counted above.
    if (const char* share = std::getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
        share != nullptr && attribute(cudaDevAttrMpsEnabled) != 0) {
      const long percent = std::strtol(share, nullptr, 10);
      if (percent > 0 && percent < 100) {
        gpu.share_percent = static_cast<int>(percent);
        // A kernel with a team for each of those SMs was measured to run in two waves.
        gpu.compute_units = gpu.compute_units * 3 / 4;
      }
    }
    gpu.known_to_mpi = mpi_takes_cuda_memory();
    return gpu;
  }

  const Tuning& tuning() const override { return cuda_tuning; }

  // All of CUDA's device memory is fine-grained.
  std::byte* allocate_fine_grained(std::size_t bytes) override { return allocate(bytes); }
  void require_fine_grained(std::byte*) override {}
};

}  // namespace

std::shared_ptr<GpuRuntime> make_gpu_runtime(int device) {
  return std::make_shared<CudaRuntime>(device);
}

}  // namespace Irida::Impl
