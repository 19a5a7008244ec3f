#pragma once

// What a context needs from a back end on the host side. Nothing here depends on Kokkos or on a
// vendor, so the logic above it is the same for CUDA and HIP and is tested on a CPU.

#include <Host/Irida_Tuning.hpp>
#include <impl/backend/Irida_SourceFile.hpp>
#include <impl/os/Irida_SharedMemory.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace Irida::Impl {

/// Kernels keep a table of their peers in team memory of a fixed size.
inline constexpr int max_gpu_peers = 64;

struct GpuInfo {
  std::array<char, 32> bus_id{};
  int compute_units = 0;
  int xcds = 1;             ///< XCDs among which consecutive teams are dealt
  int visible_devices = 1;  ///< how many GPUs this process sees
  int share_percent = 100;  ///< the part of the GPU that compute_units counts
  std::uint64_t clock_khz = 0;
  /// GPUs with the same value, unless it is 0, are joined by links that carry atomics.
  std::uint64_t fabric = 0;
  bool known_to_mpi = false;  ///< MPI says that it takes addresses in this GPU's memory
  bool host_atomics = false;  ///< its atomics on host memory are atomic for other processors too
};

/// The vendor calls, for one GPU. Those that can fail throw Irida::Error.
class GpuRuntime {
 public:
  GpuRuntime() = default;
  GpuRuntime(const GpuRuntime&) = delete;
  GpuRuntime& operator=(const GpuRuntime&) = delete;
  virtual ~GpuRuntime() = default;

  virtual GpuInfo info() = 0;
  virtual const Tuning& tuning() const = 0;
  /// Whether this GPU's atomics on the memory of another are atomic there. False if this process
  /// cannot see the other.
  virtual bool has_atomics_on(const GpuInfo& other) = 0;

  /// Ordinary device memory, which other GPUs may see only between kernels. Other processes can
  /// open this and the next.
  virtual std::byte* allocate(std::size_t bytes) = 0;
  /// Memory in which system-scope atomics and fences work while kernels run.
  virtual std::byte* allocate_fine_grained(std::size_t bytes) = 0;
  /// Throws, with the remedy, if that call has silently given ordinary memory.
  virtual void require_fine_grained(std::byte* memory) = 0;
  virtual void deallocate(std::byte* memory) noexcept = 0;
  virtual MemoryHandle share(std::byte* memory) = 0;
  virtual std::byte* open(const MemoryHandle& handle) = 0;
  virtual void close(std::byte* memory) noexcept = 0;

  /// Makes host memory reachable from kernels, and returns the address that they use.
  virtual std::byte* pin(std::byte* memory, std::size_t bytes) = 0;
  virtual void unpin(std::byte* memory) noexcept = 0;

  /// These three return once the memory is written.
  virtual void zero(std::byte* memory, std::size_t bytes) = 0;
  virtual void upload(std::byte* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const std::byte* from, std::size_t bytes) = 0;
  virtual void synchronize() noexcept = 0;

  virtual bool is_capturing(void* stream) = 0;
  /// Marks the end of the work now in `stream`, in place of any earlier mark.
  virtual void record_event(void* stream) = 0;
  /// Makes later work in `stream` wait for the mark. The host does not wait.
  virtual void wait_event(void* stream) = 0;
  /// Makes later work in `follower` wait for the work now in `leader`, and leaves the mark alone.
  virtual void order_streams(void* leader, void* follower) = 0;
  /// Destroys the events that those three made. The run time itself can outlast its context.
  virtual void destroy_events() noexcept = 0;
};

/// The run time for the GPU with this number. Defined by the GPU back end, if the build has one.
std::shared_ptr<GpuRuntime> make_gpu_runtime(int device);

enum class HeapKind { Host, Device, Pinned };

struct Platform {
  HeapKind kind = HeapKind::Host;
  std::shared_ptr<GpuRuntime> gpu = nullptr;  ///< null for HeapKind::Host
  void* default_stream = nullptr;             ///< a stream that outlives the context
  int host_threads = 1;
  std::vector<SourceFile> source_files = {};  ///< those that may launch kernels on `gpu`

  const Tuning& tuning() const { return gpu ? gpu->tuning() : host_tuning; }
};

}  // namespace Irida::Impl
