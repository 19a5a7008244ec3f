#include <Cuda/Irida_Runtime.hpp>

#include <Cuda/Irida_Tuning.hpp>
#include <Host/Irida_Runtime.hpp>
#include <Irida_Error.hpp>

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <bit>
#include <cstdlib>
#include <string>
#include <utility>

namespace Irida::Impl {
namespace {

/// Also clears the error, which Kokkos would otherwise blame on its next launch.
bool failed(cudaError_t status) noexcept {
  if (status != cudaSuccess) cudaGetLastError();
  return status != cudaSuccess;
}

void check(cudaError_t status, const char* call) {
  if (!failed(status)) return;
  const std::string message = std::string(call) + ": " + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw Error(message);
}

/// Open MPI 4's query says only how it was built, and conda-forge's comes with CUDA switched off.
bool mpi_takes_cuda_memory() {
  const auto* is_on = static_cast<const bool*>(dlsym(RTLD_DEFAULT, "opal_cuda_support"));
  return (is_on == nullptr || *is_on) && mpi_reports_gpu_support({"MPIX_Query_cuda_support"});
}

class CudaRuntime final : public GpuRuntime {
 public:
  explicit CudaRuntime(int device) : m_device(device) {}

  GpuInfo info() override {
    GpuInfo gpu;
    check(cudaDeviceGetPCIBusId(gpu.bus_id.data(), static_cast<int>(gpu.bus_id.size()), m_device),
          "cudaDeviceGetPCIBusId");
    check(cudaGetDeviceCount(&gpu.visible_devices), "cudaGetDeviceCount");
    gpu.compute_units = attribute(cudaDevAttrMultiProcessorCount);
    gpu.host_atomics = attribute(cudaDevAttrHostNativeAtomicSupported) != 0;
    // MPS reports only the multiprocessors of a client's share.
    if (const char* share = std::getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
        share != nullptr && attribute(cudaDevAttrMpsEnabled) != 0) {
      const long percent = std::strtol(share, nullptr, 10);
      if (percent > 0 && percent < 100) {
        gpu.share_percent = static_cast<int>(percent);
        // A kernel that asks for all of them was measured to run in two waves.
        gpu.compute_units = gpu.compute_units * 3 / 4;
      }
    }
    gpu.known_to_mpi = mpi_takes_cuda_memory();
    return gpu;
  }

  const Tuning& tuning() const override { return cuda_tuning; }

  bool has_atomics_on(const GpuInfo& other) override {
    int device = 0;
    int native = 0;
    return !failed(cudaDeviceGetByPCIBusId(&device, other.bus_id.data())) &&
           !failed(cudaDeviceGetP2PAttribute(&native, cudaDevP2PAttrNativeAtomicSupported, m_device,
                                             device)) &&
           native != 0;
  }

  std::byte* allocate(std::size_t bytes) override {
    select();
    void* memory = nullptr;
    // Only in this mode may a thread allocate while it captures a graph.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    check(cudaThreadExchangeStreamCaptureMode(&mode), "cudaThreadExchangeStreamCaptureMode");
    const cudaError_t status = cudaMalloc(&memory, bytes);
    check(cudaThreadExchangeStreamCaptureMode(&mode), "cudaThreadExchangeStreamCaptureMode");
    check(status, "cudaMalloc");
    return static_cast<std::byte*>(memory);
  }

  std::byte* allocate_fine_grained(std::size_t bytes) override { return allocate(bytes); }
  /// All device memory is.
  void require_fine_grained(std::byte*) override {}

  void deallocate(std::byte* memory) noexcept override { failed(cudaFree(memory)); }

  MemoryHandle share(std::byte* memory) override {
    cudaIpcMemHandle_t handle{};
    check(cudaIpcGetMemHandle(&handle, memory), "cudaIpcGetMemHandle");
    return std::bit_cast<MemoryHandle>(handle);
  }

  std::byte* open(const MemoryHandle& handle) override {
    select();
    void* memory = nullptr;
    check(cudaIpcOpenMemHandle(&memory, std::bit_cast<cudaIpcMemHandle_t>(handle),
                               cudaIpcMemLazyEnablePeerAccess),
          "cudaIpcOpenMemHandle");
    return static_cast<std::byte*>(memory);
  }

  void close(std::byte* memory) noexcept override { failed(cudaIpcCloseMemHandle(memory)); }

  std::byte* pin(std::byte* memory, std::size_t bytes) override {
    select();
    check(cudaHostRegister(memory, bytes, cudaHostRegisterPortable | cudaHostRegisterMapped),
          "cudaHostRegister");
    void* on_device = nullptr;
    const cudaError_t status = cudaHostGetDevicePointer(&on_device, memory, 0);
    if (status != cudaSuccess) unpin(memory);
    check(status, "cudaHostGetDevicePointer");
    return static_cast<std::byte*>(on_device);
  }

  void unpin(std::byte* memory) noexcept override { failed(cudaHostUnregister(memory)); }

  void zero(std::byte* memory, std::size_t bytes) override {
    select();
    check(cudaMemset(memory, 0, bytes), "cudaMemset");
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  }

  void upload(std::byte* to, const void* from, std::size_t bytes) override {
    select();
    check(cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice), "cudaMemcpy");
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  }

  void download(void* to, const std::byte* from, std::size_t bytes) override {
    select();
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost), "cudaMemcpy");
  }

  void synchronize() noexcept override {
    if (!failed(cudaSetDevice(m_device))) failed(cudaDeviceSynchronize());
  }

  bool is_capturing(void* stream) override {
    cudaStreamCaptureStatus status{};
    check(cudaStreamIsCapturing(static_cast<cudaStream_t>(stream), &status),
          "cudaStreamIsCapturing");
    return status != cudaStreamCaptureStatusNone;
  }

  void record_event(void* stream) override { record(m_event, stream); }
  void wait_event(void* stream) override { await(m_event, stream); }

  void order_streams(void* leader, void* follower) override {
    record(m_link, leader);
    await(m_link, follower);
  }

  void destroy_events() noexcept override {
    for (cudaEvent_t* event : {&m_event, &m_link}) {
      if (*event != nullptr) failed(cudaEventDestroy(std::exchange(*event, nullptr)));
    }
  }

 private:
  void record(cudaEvent_t& event, void* stream) const {
    if (event == nullptr) {
      select();
      check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
    }
    check(cudaEventRecord(event, static_cast<cudaStream_t>(stream)), "cudaEventRecord");
  }

  static void await(cudaEvent_t event, void* stream) {
    check(cudaStreamWaitEvent(static_cast<cudaStream_t>(stream), event, 0), "cudaStreamWaitEvent");
  }

  void select() const { check(cudaSetDevice(m_device), "cudaSetDevice"); }

  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, m_device), "cudaDeviceGetAttribute");
    return value;
  }

  int m_device;
  cudaEvent_t m_event = nullptr;
  cudaEvent_t m_link = nullptr;
};

}  // namespace

std::shared_ptr<GpuRuntime> make_cuda_runtime(int device) {
  return std::make_shared<CudaRuntime>(device);
}

}  // namespace Irida::Impl
