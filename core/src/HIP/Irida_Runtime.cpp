#include <HIP/Irida_Runtime.hpp>

#include <Host/Irida_Runtime.hpp>
#include <Irida_Error.hpp>

#include <hip/hip_runtime_api.h>

#include <bit>
#include <string>

namespace Irida::Impl {
namespace {

/// Also clears the error, which Kokkos would otherwise blame on its next launch.
bool failed(hipError_t status) noexcept {
  if (status != hipSuccess) static_cast<void>(hipGetLastError());
  return status != hipSuccess;
}

void check(hipError_t status, const char* call) {
  if (!failed(status)) return;
  const std::string message = std::string(call) + ": " + hipGetErrorString(status);
  if (status == hipErrorOutOfMemory) throw OutOfMemory(message);
  throw Error(message);
}

class HipRuntime final : public GpuRuntime {
 public:
  explicit HipRuntime(int device) : m_device(device) {}
  ~HipRuntime() override {
    if (m_mark != nullptr) failed(hipEventDestroy(m_mark));
    if (m_link != nullptr) failed(hipEventDestroy(m_link));
  }

  GpuInfo info() override {
    GpuInfo gpu;
    check(hipDeviceGetPCIBusId(gpu.bus_id.data(), static_cast<int>(gpu.bus_id.size()), m_device),
          "hipDeviceGetPCIBusId");
    check(hipGetDeviceCount(&gpu.visible_devices), "hipGetDeviceCount");
    gpu.compute_units = attribute(hipDeviceAttributeMultiprocessorCount);
    gpu.host_atomics = attribute(hipDeviceAttributeHostNativeAtomicSupported) != 0;
    gpu.clock_khz = static_cast<std::uint64_t>(attribute(hipDeviceAttributeWallClockRate));
    if (gpu.clock_khz == 0) throw Error("this GPU has no constant clock to bound waits with");
    hipDeviceProp_t properties{};
    check(hipGetDeviceProperties(&properties, m_device), "hipGetDeviceProperties");
    gpu.dies = instinct_dies(static_cast<const char*>(properties.gcnArchName), gpu.compute_units);
    gpu.known_to_mpi =
        mpi_reports_gpu_support({"MPIX_Query_rocm_support", "MPIX_Query_hip_support"});
    return gpu;
  }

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

  /// Ordinary device memory is coarse-grained: coherent with other processors only between kernels.
  std::byte* allocate_shareable(std::size_t bytes) override {
    select();
    void* memory = nullptr;
    check(hipExtMallocWithFlags(&memory, bytes, hipDeviceMallocFinegrained),
          "hipExtMallocWithFlags");
    return static_cast<std::byte*>(memory);
  }

  void deallocate(std::byte* memory) noexcept override { failed(hipFree(memory)); }

  MemoryHandle share(std::byte* memory) override {
    hipIpcMemHandle_t handle{};
    check(hipIpcGetMemHandle(&handle, memory), "hipIpcGetMemHandle");
    return std::bit_cast<MemoryHandle>(handle);
  }

  std::byte* open(const MemoryHandle& handle) override {
    select();
    void* memory = nullptr;
    check(hipIpcOpenMemHandle(&memory, std::bit_cast<hipIpcMemHandle_t>(handle),
                              hipIpcMemLazyEnablePeerAccess),
          "hipIpcOpenMemHandle");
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

  void mark(void* stream) override { record(m_mark, stream); }
  void await_mark(void* stream) override { await(m_mark, stream); }

  void link(void* leader, void* follower) override {
    record(m_link, leader);
    await(m_link, follower);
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
  hipEvent_t m_mark = nullptr;
  hipEvent_t m_link = nullptr;
};

}  // namespace

std::shared_ptr<GpuRuntime> make_hip_runtime(int device) {
  return std::make_shared<HipRuntime>(device);
}

}  // namespace Irida::Impl
