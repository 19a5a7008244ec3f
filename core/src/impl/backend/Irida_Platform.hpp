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

/// Kernels keep a table of their peers in shared memory (LDS), in an array of a fixed size.
inline constexpr int max_gpu_peers = 64;

/// Facts about one GPU, which ranks send to each other as bytes.
struct GpuInfo {
  std::array<char, 32> bus_id{};
  int compute_units = 0;        ///< SMs or CUs that this process can keep busy at once
  int xcds = 1;                 ///< consecutive teams go to these XCDs in turn
  int visible_devices = 1;      ///< how many GPUs this process sees
  int share_percent = 100;      ///< the part of the GPU that compute_units counts
  std::uint64_t clock_khz = 0;  ///< the rate of the clock that kernels read, if Arch needs it
  /// GPUs with the same value, unless it is 0, are joined by links that carry atomics.
  std::uint64_t fabric = 0;
  bool known_to_mpi = false;  ///< MPI says that it takes addresses in this GPU's memory
  bool host_atomics = false;  ///< its atomics on host memory are atomic for other processors too
};

struct Inbox;

enum class WorkState { Running, Finished, Failed };

/// The vendor calls, for one GPU. Those that can fail throw Irida::Error.
class GpuRuntime {
 public:
  virtual ~GpuRuntime() = default;

  virtual GpuInfo info() = 0;
  virtual const Tuning& tuning() const = 0;
  /// Whether this GPU's atomics on the memory of another are atomic there. False if this process
  /// cannot see the other.
  virtual bool has_atomics_on(const GpuInfo& other) = 0;

  /// Ordinary device memory, whose contents other GPUs may see only between kernels.
  virtual std::byte* allocate(std::size_t bytes) = 0;
  /// Memory in which system-scope atomics and fences work while kernels run.
  virtual std::byte* allocate_fine_grained(std::size_t bytes) = 0;
  /// Throws, with the remedy, if allocate_fine_grained() has silently returned ordinary `memory`.
  virtual void require_fine_grained(std::byte* memory) = 0;
  virtual void deallocate(std::byte* memory) noexcept = 0;

  /// Returns an IPC handle for memory of either kind, with which another process can open() it.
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
  /// Waits for all of the work on the GPU.
  virtual void synchronize() noexcept = 0;

  /// The state of the work in `stream`, and of that before the last record_event().
  virtual WorkState query_stream(void* stream) noexcept = 0;
  virtual WorkState query_event() noexcept = 0;

  /// Whether `stream` is being captured into a graph.
  virtual bool is_capturing(void* stream) = 0;
  /// Records the run time's one event at the end of the work now in `stream`.
  virtual void record_event(void* stream) = 0;
  /// Makes later work in `stream` wait for that event. The host does not wait.
  virtual void wait_event(void* stream) = 0;
  /// Makes later work in `follower` wait for the work now in `leader`, by way of a second event.
  virtual void order_streams(void* leader, void* follower) = 0;
  /// Destroys both events. This is not left to the destructor, since the run time can outlast its
  /// context.
  virtual void destroy_events() noexcept = 0;

  /// Launches Inbox::serve() in a stream that waits for no other. Another thread may be calling the
  /// other members meanwhile.
  virtual void serve_inbox(const Inbox& inbox, std::uint64_t launch) = 0;
  /// Waits for that stream, and destroys it.
  virtual void close_inbox() noexcept = 0;
};

/// The run time for the GPU with this number. Defined by the GPU back end, if the build has one.
std::shared_ptr<GpuRuntime> make_gpu_runtime(int device);

/// Where a heap is: in host memory, in a GPU's memory, or in host memory that a GPU can reach.
enum class HeapKind { Host, Device, Pinned };

/// The hardware behind one rank of a context.
struct Platform {
  HeapKind kind = HeapKind::Host;
  std::shared_ptr<GpuRuntime> gpu = nullptr;  ///< null for HeapKind::Host
  void* default_stream = nullptr;             ///< a stream that outlives the context
  int host_threads = 1;
  std::vector<SourceFile> source_files = {};  ///< those that may launch kernels on `gpu`

  const Tuning& tuning() const { return gpu ? gpu->tuning() : host_tuning; }
};

}  // namespace Irida::Impl
