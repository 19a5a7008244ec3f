#pragma once

// The calls that CUDA and HIP have in common. HIP copies CUDA's run-time API with another prefix,
// so they are written once, here. The Irida_Runtime.cpp of each back end adds those that differ.

#include <Cuda/Irida_InboxKernel.hpp>
#include <Irida_Error.hpp>
#include <impl/backend/Irida_Platform.hpp>
#include <impl/util/Irida_Text.hpp>

#include <Kokkos_Macros.hpp>

#include <array>
#include <bit>
#include <utility>

// IRIDA_GPU(Malloc) is cudaMalloc or hipMalloc.
#if defined(KOKKOS_ENABLE_HIP)
#include <hip/hip_runtime_api.h>
#define IRIDA_GPU(name) hip##name
#define IRIDA_GPU_PREFIX "hip"
#define IRIDA_GPU_OUT_OF_MEMORY hipErrorOutOfMemory
#else
#include <cuda_runtime_api.h>
#define IRIDA_GPU(name) cuda##name
#define IRIDA_GPU_PREFIX "cuda"
#define IRIDA_GPU_OUT_OF_MEMORY cudaErrorMemoryAllocation
#endif

// Calls IRIDA_GPU(name) with the other arguments, and throws if that fails.
#define IRIDA_GPU_CHECKED(name, ...) check(IRIDA_GPU(name)(__VA_ARGS__), IRIDA_GPU_PREFIX #name)

namespace Irida::Impl {

class CommonRuntime : public GpuRuntime {
 public:
  /// `ipc_advice` is added to the message if memory cannot be shared or opened.
  explicit CommonRuntime(int device, const char* ipc_advice = "")
      : m_device(device), m_ipc_advice(ipc_advice) {}

  /// Fills in only the bus id and the number of devices.
  GpuInfo info() override {
    GpuInfo gpu;
    IRIDA_GPU_CHECKED(DeviceGetPCIBusId, gpu.bus_id.data(), static_cast<int>(gpu.bus_id.size()),
                      m_device);
    IRIDA_GPU_CHECKED(GetDeviceCount, &gpu.visible_devices);
    return gpu;
  }

  bool has_atomics_on(const GpuInfo& other) override {
    int other_device = 0;
    if (failed(IRIDA_GPU(DeviceGetByPCIBusId)(&other_device, other.bus_id.data()))) return false;
    int supported = 0;
    const Status status = IRIDA_GPU(DeviceGetP2PAttribute)(
        &supported, IRIDA_GPU(DevP2PAttrNativeAtomicSupported), m_device, other_device);
    return !failed(status) && supported != 0;
  }

  std::byte* allocate(std::size_t bytes) override {
    select_device();
    void* memory = nullptr;
    // Only in this mode may a thread allocate while it captures a graph.
    auto mode = IRIDA_GPU(StreamCaptureModeRelaxed);
    IRIDA_GPU_CHECKED(ThreadExchangeStreamCaptureMode, &mode);
    const Status status = IRIDA_GPU(Malloc)(&memory, bytes);
    IRIDA_GPU_CHECKED(ThreadExchangeStreamCaptureMode, &mode);
    check(status, IRIDA_GPU_PREFIX "Malloc");
    return static_cast<std::byte*>(memory);
  }

  void deallocate(std::byte* memory) noexcept override { failed(IRIDA_GPU(Free)(memory)); }

  MemoryHandle share(std::byte* memory) override {
    IpcHandle handle{};
    check(IRIDA_GPU(IpcGetMemHandle)(&handle, memory), IRIDA_GPU_PREFIX "IpcGetMemHandle",
          m_ipc_advice);
    return std::bit_cast<MemoryHandle>(handle);
  }

  std::byte* open(const MemoryHandle& handle) override {
    select_device();
    void* memory = nullptr;
    const Status status = IRIDA_GPU(IpcOpenMemHandle)(&memory, std::bit_cast<IpcHandle>(handle),
                                                      IRIDA_GPU(IpcMemLazyEnablePeerAccess));
    check(status, IRIDA_GPU_PREFIX "IpcOpenMemHandle", m_ipc_advice);
    return static_cast<std::byte*>(memory);
  }

  void close(std::byte* memory) noexcept override { failed(IRIDA_GPU(IpcCloseMemHandle)(memory)); }

  std::byte* pin(std::byte* memory, std::size_t bytes) override {
    select_device();
    IRIDA_GPU_CHECKED(HostRegister, memory, bytes,
                      IRIDA_GPU(HostRegisterPortable) | IRIDA_GPU(HostRegisterMapped));
    void* on_device = nullptr;
    const Status status = IRIDA_GPU(HostGetDevicePointer)(&on_device, memory, 0);
    if (status != IRIDA_GPU(Success)) unpin(memory);
    check(status, IRIDA_GPU_PREFIX "HostGetDevicePointer");
    return static_cast<std::byte*>(on_device);
  }

  void unpin(std::byte* memory) noexcept override { failed(IRIDA_GPU(HostUnregister)(memory)); }

  void zero(std::byte* memory, std::size_t bytes) override {
    select_device();
    IRIDA_GPU_CHECKED(Memset, memory, 0, bytes);
    check(IRIDA_GPU(DeviceSynchronize)(), IRIDA_GPU_PREFIX "DeviceSynchronize");
  }

  void upload(std::byte* to, const void* from, std::size_t bytes) override {
    select_device();
    IRIDA_GPU_CHECKED(Memcpy, to, from, bytes, IRIDA_GPU(MemcpyHostToDevice));
    check(IRIDA_GPU(DeviceSynchronize)(), IRIDA_GPU_PREFIX "DeviceSynchronize");
  }

  void download(void* to, const std::byte* from, std::size_t bytes) override {
    select_device();
    IRIDA_GPU_CHECKED(Memcpy, to, from, bytes, IRIDA_GPU(MemcpyDefault));
  }

  void synchronize() noexcept override {
    if (!failed(IRIDA_GPU(SetDevice)(m_device))) failed(IRIDA_GPU(DeviceSynchronize)());
  }

  WorkState query_stream(void* stream) noexcept override {
    return state_of(IRIDA_GPU(StreamQuery)(static_cast<Stream>(stream)));
  }

  WorkState query_event() noexcept override {
    return m_event == nullptr ? WorkState::Finished : state_of(IRIDA_GPU(EventQuery)(m_event));
  }

  bool is_capturing(void* stream) override {
    IRIDA_GPU(StreamCaptureStatus) status{};
    IRIDA_GPU_CHECKED(StreamIsCapturing, static_cast<Stream>(stream), &status);
    return status != IRIDA_GPU(StreamCaptureStatusNone);
  }

  void record_event(void* stream) override { record(m_event, stream); }
  void wait_event(void* stream) override { wait(m_event, stream); }

  void order_streams(void* leader, void* follower) override {
    record(m_ordering_event, leader);
    wait(m_ordering_event, follower);
  }

  void destroy_events() noexcept override {
    for (Event* event : {&m_event, &m_ordering_event}) {
      if (*event != nullptr) failed(IRIDA_GPU(EventDestroy)(std::exchange(*event, nullptr)));
    }
  }

  void serve_inbox(const Inbox& inbox, std::uint64_t launch) override {
    select_device();
    if (m_inbox_stream == nullptr) {
      // With a priority of its own, it is also unlikely to share a hardware queue with the user's.
      int lowest = 0;
      int highest = 0;
      IRIDA_GPU_CHECKED(DeviceGetStreamPriorityRange, &lowest, &highest);
      IRIDA_GPU_CHECKED(StreamCreateWithPriority, &m_inbox_stream, IRIDA_GPU(StreamNonBlocking),
                        highest);
    }
    const InboxKernel kernel = inbox_kernel();
    std::array<void*, 2> arguments{const_cast<Inbox*>(&inbox), &launch};
    IRIDA_GPU_CHECKED(LaunchKernel, kernel.function, dim3(kernel.teams), dim3(kernel.team_size),
                      arguments.data(), 0, m_inbox_stream);
  }

  void close_inbox() noexcept override {
    if (m_inbox_stream == nullptr) return;
    failed(IRIDA_GPU(StreamSynchronize)(m_inbox_stream));
    failed(IRIDA_GPU(StreamDestroy)(std::exchange(m_inbox_stream, nullptr)));
  }

 protected:
  using Status = IRIDA_GPU(Error_t);

  /// Also clears the error, which Kokkos would otherwise blame on its next launch.
  static bool failed(Status status) noexcept {
    if (status != IRIDA_GPU(Success)) static_cast<void>(IRIDA_GPU(GetLastError)());
    return status != IRIDA_GPU(Success);
  }

  /// Throws OutOfMemory or Error if the function named `call` returned a failure.
  static void check(Status status, const char* call, const char* advice = "") {
    if (!failed(status)) return;
    const std::string message = text(call, ": ", IRIDA_GPU(GetErrorString)(status));
    if (status == IRIDA_GPU_OUT_OF_MEMORY) throw OutOfMemory(message);
    throw Error(message + advice);
  }

  void select_device() const { IRIDA_GPU_CHECKED(SetDevice, m_device); }

  template <class Attribute>
  int attribute(Attribute name) const {
    int value = 0;
    IRIDA_GPU_CHECKED(DeviceGetAttribute, &value, name, m_device);
    return value;
  }

  int m_device;

 private:
  using Event = IRIDA_GPU(Event_t);
  using Stream = IRIDA_GPU(Stream_t);
  using IpcHandle = IRIDA_GPU(IpcMemHandle_t);

  static WorkState state_of(Status status) noexcept {
    if (!failed(status)) return WorkState::Finished;
    return status == IRIDA_GPU(ErrorNotReady) ? WorkState::Running : WorkState::Failed;
  }

  /// Creates the event on its first use.
  void record(Event& event, void* stream) const {
    if (event == nullptr) {
      select_device();
      IRIDA_GPU_CHECKED(EventCreateWithFlags, &event, IRIDA_GPU(EventDisableTiming));
    }
    IRIDA_GPU_CHECKED(EventRecord, event, static_cast<Stream>(stream));
  }

  static void wait(Event event, void* stream) {
    IRIDA_GPU_CHECKED(StreamWaitEvent, static_cast<Stream>(stream), event, 0);
  }

  const char* m_ipc_advice;
  Event m_event = nullptr;           ///< of record_event() and wait_event()
  Event m_ordering_event = nullptr;  ///< of order_streams()
  Stream m_inbox_stream = nullptr;
};

}  // namespace Irida::Impl
