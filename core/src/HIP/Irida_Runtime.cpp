#include <Cuda/Irida_CommonRuntime.hpp>
#include <HIP/Irida_Hardware.hpp>
#include <HIP/Irida_Tuning.hpp>
#include <impl/mpi/Irida_Environment.hpp>

namespace Irida::Impl {
namespace {

constexpr const char* hip_ipc_advice =
    "; ROCm's legacy IPC needs AMD's own kernel driver, and its other kind a recent one, so try "
    "HSA_ENABLE_IPC_MODE_LEGACY=0 and then =1";

class HipRuntime final : public CommonRuntime {
 public:
  explicit HipRuntime(int device) : CommonRuntime(device, hip_ipc_advice) {}

  GpuInfo info() override {
    GpuInfo gpu = CommonRuntime::info();
    gpu.compute_units = attribute(hipDeviceAttributeMultiprocessorCount);
    gpu.host_atomics = attribute(hipDeviceAttributeHostNativeAtomicSupported) != 0;
    hipDeviceProp_t properties{};
    check(hipGetDeviceProperties(&properties, m_device), "hipGetDeviceProperties");
    const std::string_view architecture = static_cast<const char*>(properties.gcnArchName);
    gpu.clock_khz = instinct_clock_khz(architecture, attribute(hipDeviceAttributeWallClockRate));
    gpu.xcds = instinct_xcds(architecture, gpu.compute_units);
    gpu.fabric = xgmi_hive({.domain = static_cast<std::uint64_t>(properties.pciDomainID),
                            .bus = static_cast<std::uint64_t>(properties.pciBusID),
                            .device = static_cast<std::uint64_t>(properties.pciDeviceID)});
    gpu.known_to_mpi =
        mpi_reports_gpu_support({"MPIX_Query_rocm_support", "MPIX_Query_hip_support"});
    return gpu;
  }

  const Tuning& tuning() const override { return hip_tuning; }

  std::byte* allocate_fine_grained(std::size_t bytes) override {
    select_device();
    void* memory = nullptr;
    check(hipExtMallocWithFlags(&memory, bytes, hipDeviceMallocFinegrained),
          "hipExtMallocWithFlags");
    return static_cast<std::byte*>(memory);
  }

  void require_fine_grained(std::byte* memory) override {
    auto mode = hipMemRangeCoherencyModeIndeterminate;
    const Status status =
        hipMemRangeGetAttribute(&mode, sizeof mode, hipMemRangeAttributeCoherencyMode, memory, 1);
    if (failed(status) || mode != hipMemRangeCoherencyModeCoarseGrain) return;
    throw Error(
        "HIP gave coarse-grained memory in place of fine-grained, as it does on a GPU without xGMI "
        "links, so a kernel might never see another GPU's flag; set HSA_FORCE_FINE_GRAIN_PCIE=1");
  }
};

}  // namespace

std::shared_ptr<GpuRuntime> make_gpu_runtime(int device) {
  return std::make_shared<HipRuntime>(device);
}

}  // namespace Irida::Impl
