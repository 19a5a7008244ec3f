#include <HIP/Irida_Runtime.hpp>

#include <HIP/Irida_Hardware.hpp>
#include <HIP/Irida_Tuning.hpp>
#include <Host/Irida_Runtime.hpp>
#include <Irida_Error.hpp>

#include <hip/hip_runtime_api.h>

#include <bit>
#include <string>
#include <utility>

namespace Irida::Impl {
namespace {

/// Also clears the error, which Kokkos would otherwise blame on its next launch.
bool failed(hipError_t status) noexcept {
  if (status != hipSuccess) static_cast<void>(hipGetLastError());
  return status != hipSuccess;
}

constexpr const char* ipc_advice =
    "; ROCm's legacy IPC needs AMD's own kernel driver, and its other kind a recent one, so try "
    "HSA_ENABLE_IPC_MODE_LEGACY=0 and then =1";

void check(hipError_t status, const char* call, const char* advice = "") {
  if (!failed(status)) return;
  const std::string message = std::string(call) + ": " + hipGetErrorString(status);
  if (status == hipErrorOutOfMemory) throw OutOfMemory(message);
  throw Error(message + advice);
}

class HipRuntime final : public GpuRuntime {
 public:
  explicit HipRuntime(int device) : m_device(device) {}

  GpuInfo info() override {
    GpuInfo gpu;
    check(hipDeviceGetPCIBusId(gpu.bus_id.data(), static_cast<int>(gpu.bus_id.size()), m_device),
          "hipDeviceGetPCIBusId");
    check(hipGetDeviceCount(&gpu.visible_devices), "hipGetDeviceCount");
    gpu.compute_units = attribute(hipDeviceAttributeMultiprocessorCount);
    gpu.host_atomics = attribute(hipDeviceAttributeHostNativeAtomicSupported) != 0;
    hipDeviceProp_t properties{};
    check(hipGetDeviceProperties(&properties, m_device), "hipGetDeviceProperties");
    const std::string_view architecture = static_cast<const char*>(properties.gcnArchName);
    gpu.clock_khz = instinct_clock_khz(architecture, attribute(hipDeviceAttributeWallClockRate));
    gpu.xcds = instinct_xcds(architecture, gpu.compute_units);
    gpu.fabric = xgmi_hive({static_cast<std::uint64_t>(properties.pciDomainID),
                            static_cast<std::uint64_t>(properties.pciBusID),
                            static_cast<std::uint64_t>(properties.pciDeviceID)});
    gpu.known_to_mpi =
        mpi_reports_gpu_support({"MPIX_Query_rocm_support", "MPIX_Query_hip_support"});
    return gpu;
  }

  const Tuning& tuning() const override { return hip_tuning; }

  bool has_atomics_on(const GpuInfo& other) override {
    int device = 0;
    int native = 0;
    return !failed(hipDeviceGetByPCIBusId(&device, other.bus_id.data())) &&
           !failed(hipDeviceGetP2PAttribute(&native, hipDevP2PAttrNativeAtomicSupported, m_device,
                                            device)) &&
           native != 0;
  }

  std::byte* allocate(std::size_t bytes) override {
    select();
    void* memory = nullptr;
    // Only in this mode may a thread allocate while it captures a graph.
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
    check(hipThreadExchangeStreamCaptureMode(&mode), "hipThreadExchangeStreamCaptureMode");
    const hipError_t status = hipMalloc(&memory, bytes);
    check(hipThreadExchangeStreamCaptureMode(&mode), "hipThreadExchangeStreamCaptureMode");
    check(status, "hipMalloc");
    return static_cast<std::byte*>(memory);
  }

  std::byte* allocate_fine_grained(std::size_t bytes) override {
    select();
    void* memory = nullptr;
    check(hipExtMallocWithFlags(&memory, bytes, hipDeviceMallocFinegrained),
          "hipExtMallocWithFlags");
    return static_cast<std::byte*>(memory);
  }

  void require_fine_grained(std::byte* memory) override {
    auto mode = hipMemRangeCoherencyModeIndeterminate;
    if (failed(hipMemRangeGetAttribute(&mode, sizeof mode, hipMemRangeAttributeCoherencyMode,
                                       memory, 1)) ||
        mode != hipMemRangeCoherencyModeCoarseGrain) {
      return;
    }
    throw Error(
        "HIP gave coarse-grained memory in place of fine-grained, as it does on a GPU without xGMI "
        "links, so a kernel might never see another GPU's flag; set HSA_FORCE_FINE_GRAIN_PCIE=1");
  }

  void deallocate(std::byte* memory) noexcept override { failed(hipFree(memory)); }

  MemoryHandle share(std::byte* memory) override {
    hipIpcMemHandle_t handle{};
    check(hipIpcGetMemHandle(&handle, memory), "hipIpcGetMemHandle", ipc_advice);
    return std::bit_cast<MemoryHandle>(handle);
  }

  std::byte* open(const MemoryHandle& handle) override {
    select();
    void* memory = nullptr;
    check(hipIpcOpenMemHandle(&memory, std::bit_cast<hipIpcMemHandle_t>(handle),
                              hipIpcMemLazyEnablePeerAccess),
          "hipIpcOpenMemHandle", ipc_advice);
    return static_cast<std::byte*>(memory);
  }

  void close(std::byte* memory) noexcept override { failed(hipIpcCloseMemHandle(memory)); }

  std::byte* pin(std::byte* memory, std::size_t bytes) override {
    select();
    check(hipHostRegister(memory, bytes, hipHostRegisterPortable | hipHostRegisterMapped),
          "hipHostRegister");
    void* on_device = nullptr;
    const hipError_t status = hipHostGetDevicePointer(&on_device, memory, 0);
    if (status != hipSuccess) unpin(memory);
    check(status, "hipHostGetDevicePointer");
    return static_cast<std::byte*>(on_device);
  }

  void unpin(std::byte* memory) noexcept override { failed(hipHostUnregister(memory)); }

  void zero(std::byte* memory, std::size_t bytes) override {
    select();
    check(hipMemset(memory, 0, bytes), "hipMemset");
    check(hipDeviceSynchronize(), "hipDeviceSynchronize");
  }

  void upload(std::byte* to, const void* from, std::size_t bytes) override {
    select();
    check(hipMemcpy(to, from, bytes, hipMemcpyHostToDevice), "hipMemcpy");
    check(hipDeviceSynchronize(), "hipDeviceSynchronize");
  }

  void download(void* to, const std::byte* from, std::size_t bytes) override {
    select();
    check(hipMemcpy(to, from, bytes, hipMemcpyDeviceToHost), "hipMemcpy");
  }

  void synchronize() noexcept override {
    if (!failed(hipSetDevice(m_device))) failed(hipDeviceSynchronize());
  }

  bool is_capturing(void* stream) override {
    hipStreamCaptureStatus status{};
    check(hipStreamIsCapturing(static_cast<hipStream_t>(stream), &status), "hipStreamIsCapturing");
    return status != hipStreamCaptureStatusNone;
  }

  void record_event(void* stream) override { record(m_event, stream); }
  void wait_event(void* stream) override { await(m_event, stream); }

  void order_streams(void* leader, void* follower) override {
    record(m_link, leader);
    await(m_link, follower);
  }

  void destroy_events() noexcept override {
    for (hipEvent_t* event : {&m_event, &m_link}) {
      if (*event != nullptr) failed(hipEventDestroy(std::exchange(*event, nullptr)));
    }
  }

 private:
  void record(hipEvent_t& event, void* stream) const {
    if (event == nullptr) {
      select();
      check(hipEventCreateWithFlags(&event, hipEventDisableTiming), "hipEventCreateWithFlags");
    }
    check(hipEventRecord(event, static_cast<hipStream_t>(stream)), "hipEventRecord");
  }

  static void await(hipEvent_t event, void* stream) {
    check(hipStreamWaitEvent(static_cast<hipStream_t>(stream), event, 0), "hipStreamWaitEvent");
  }

  void select() const { check(hipSetDevice(m_device), "hipSetDevice"); }

  int attribute(hipDeviceAttribute_t which) const {
    int value = 0;
    check(hipDeviceGetAttribute(&value, which, m_device), "hipDeviceGetAttribute");
    return value;
  }

  int m_device;
  hipEvent_t m_event = nullptr;
  hipEvent_t m_link = nullptr;
};

}  // namespace

std::shared_ptr<GpuRuntime> make_hip_runtime(int device) {
  return std::make_shared<HipRuntime>(device);
}

}  // namespace Irida::Impl
