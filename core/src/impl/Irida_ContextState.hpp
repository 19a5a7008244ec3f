#pragma once

#include <impl/Irida_Settings.hpp>
#include <impl/backend/Irida_Platform.hpp>
#include <impl/heap/Irida_Buffer.hpp>
#include <impl/heap/Irida_FloatAtomics.hpp>
#include <impl/heap/Irida_Handles.hpp>
#include <impl/heap/Irida_Heap.hpp>
#include <impl/heap/Irida_Segments.hpp>
#include <impl/mpi/Irida_Communicator.hpp>
#include <impl/mpi/Irida_PeerGroup.hpp>

#include <array>
#include <atomic>
#include <concepts>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace Irida::Impl {

struct AccessPort;
class RemoteAccess;
class Trace;

/// The base of any state that lives as long as a context; see ContextState::extension().
struct ContextExtension {
  virtual ~ContextExtension() = default;
};

/// Everything behind a Context that does not depend on its memory space.
class ContextState : public std::enable_shared_from_this<ContextState> {
 public:
  /// Collective.
  ContextState(MPI_Comm comm, const ContextOptions& options, Platform platform);

  /// Waits for this rank's kernels, and tells the ranks that may wait for it that it has left. It
  /// aborts if a kernel had a failure that check() never threw.
  ~ContextState();

  /// Collective; see Heap::allocate. Allocates in heap_region(), for a plan or a TeamWorkspace.
  /// `function` names the caller in errors.
  Block* allocate(const AllocationRequest& request, std::string_view function);
  /// The same as a part of a longer `step`; see Heap::allocate.
  Block* allocate_during(const std::string& caller, FunctionRef<void(Allocate)> step) {
    return allocate_in(*m_heap, caller, step);
  }
  /// Collective. Allocates in view_region(), for a SymmetricView.
  Block* allocate_view(const AllocationRequest& request, bool may_hold_floats);

  /// Collective. For a GlobalView: the first row of each rank, and then the number of all rows.
  std::vector<std::int64_t> first_rows(std::int64_t rows_here, const std::string& caller);

  /// Changes the time-out of this rank's waits. No kernel may be running.
  void set_timeout(double seconds);

  /// Whether a collective has failed on some peer. This and has_failed() only read the status page,
  /// so they are cheap enough for every call.
  bool is_broken() const {
    return __atomic_load_n(&m_status_page.header.host->broken, __ATOMIC_ACQUIRE) != 0;
  }
  /// Whether there is anything for check() to look at.
  bool has_failed() const {
    return is_broken() || __atomic_load_n(&m_status->access.state, __ATOMIC_ACQUIRE) != 0;
  }

  /// Throws if a failure has been posted. A failed DeviceContext call of this rank is thrown once.
  /// A failed collective, of any peer, is thrown every time. If the collective failed on this rank,
  /// `detail` is added to its name in the message.
  void check(std::string_view detail = {});

  /// Calls check() only if a collective has failed.
  void throw_if_broken() {
    if (is_broken()) check();
  }

  /// The same at the start of a call that uses MPI. Ranks that are not peers cannot see that the
  /// context is broken, so they are told.
  void abandon_if_broken();

  /// Breaks the context, because the exception that is being handled has left the call with this
  /// `signature` half done. It cuts the peers' waits short.
  void break_for_exception(std::uint64_t signature);
  /// The same for an exception that no call of the user's will throw. The next one that checks
  /// does.
  void break_in_background(std::uint64_t signature);
  /// For tasks in the background: whether they must stop, since the context is broken or the
  /// communicator has been abandoned. If so, the ranks that are not peers have been told.
  bool spread_failure() const;

  /// Waits for a GPU's stream, or for the work that Segments::wait_for_gpu() knows of, and lets MPI
  /// make progress meanwhile. They do nothing without a GPU. The first returns false if a fence
  /// must still follow: to report an error of the stream, or because a Kokkos tool expects one.
  bool wait_for_stream(void* stream) const;
  void wait_for_gpu() const { m_segments->wait_for_gpu(); }

  /// How many of this process's contexts use a GPU.
  static int gpu_contexts();

  /// Whether all ranks run one executable, so that a function or a lambda is the same on all.
  bool runs_one_program() const { return m_runs_one_program; }

  /// The same on all ranks, and unlike that of any earlier context of theirs.
  std::uint64_t identity() const { return m_identity; }

  int rank() const { return m_comm->rank(); }
  int size() const { return m_comm->size(); }
  bool is_peer(int rank) const {
    return rank >= 0 && rank < size() && peer_table().offsets.host[rank] != PeerTable::unmapped;
  }
  bool all_are_peers() const { return m_peers->size() == size(); }

  /// These two are Context::resident_teams() and Context::common_teams().
  int usable_teams() const;
  int common_teams() const { return m_common_teams; }

  /// Whether the progress thread sends and receives for a GPU's instances. The same on all ranks.
  bool defers_messages() const { return m_platform.gpu && m_settings.progress_thread; }
  /// Whether it does so for every collective, so that none of them blocks the host.
  bool defers_collectives() const { return defers_messages() && !all_are_peers(); }
  /// Whether the context still works after its ranks have made different collective calls.
  bool survives_disagreement() const { return !all_are_peers() && !defers_messages(); }
  /// How kernels reach the ranks that are not peers; null if they cannot, or there are none.
  HostDevicePointer<const AccessPort> access_port() const;

  bool mpi_is_gpu_aware() const {
    return m_platform.gpu && m_settings.gpu_aware_mpi.value_or(m_peers->gpu.known_to_mpi);
  }
  /// Whether Irida gives MPI addresses in GPU memory. Never with the progress thread: MPI would
  /// then call the GPU's run time while a kernel waits for MPI. If another thread frees memory or
  /// loads a kernel meanwhile, CUDA holds that call up until the waiting kernel has ended.
  bool mpi_reaches_gpu() const { return mpi_is_gpu_aware() && !m_settings.progress_thread; }

  /// Memory that both MPI and the context's kernels can use.
  Buffer buffer_for_mpi(std::size_t bytes) const;

  /// The number under which the trace records spans called `name`. Meaningless without a trace.
  SpanName span_name(std::string_view name) const;

  Communicator& communicator() const { return *m_comm; }
  const Settings& settings() const { return m_settings; }
  const Platform& platform() const { return m_platform; }
  const PeerGroup& peers() const { return *m_peers; }
  /// The offsets from heap_region() to each rank's, by rank.
  const PeerTable& peer_table() const { return m_segments->peer_table(); }
  /// The same offsets, by index among the peers.
  const PeerTable& group_table() const { return m_segments->group_table(); }
  const StatusPageHandle& status_page() const { return m_status_page; }
  RankStatus& status() const { return *m_status; }
  /// The memory in which ranks can synchronise while kernels run.
  const Region& heap_region() const { return m_heap->region(); }

  /// Whether SymmetricViews have a heap of their own. If not, the next two are heap_region() and
  /// peer_table(). If so, operations find the views outside heap_region(), and stage them.
  bool views_are_coarse_grained() const { return m_view_heap != m_heap; }
  Region view_region() const { return m_view_heap->region(); }
  const std::shared_ptr<Heap>& view_heap() const { return m_view_heap; }
  const PeerTable& view_table() const { return m_view_heap->segments().peer_table(); }
  const FloatAtomics& float_atomics() const { return m_float_atomics; }

  /// The memory of the collectives' channels, in front of the heap. It starts zeroed.
  const Region& workspace() const { return m_workspace; }
  /// The memory between that and the heap, which has an equal part for the messages from each
  /// peer. It starts zeroed.
  const Region& peer_buffers() const { return m_peer_buffers; }
  /// A small workspace in host memory, on the status page. Only a context with a GPU has one.
  Region host_workspace_memory() const { return m_segments->host_workspace_memory(); }

  /// The context's one object of type T, made on first use, from this state if it takes one, and
  /// destroyed before the context's memory. The layers above keep their state in these.
  template <std::derived_from<ContextExtension> T>
  T& extension() {
    // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): host code, where this is thread-safe
    static const std::size_t index = s_extension_types++;
    ExtensionEntry& entry = m_extensions.at(index);
    if (!entry.exists.load(std::memory_order_acquire)) {
      std::call_once(entry.once, [&] {
        if constexpr (std::is_default_constructible_v<T>) {
          entry.object = std::make_unique<T>();
        } else {
          entry.object = std::make_unique<T>(*this);
        }
      });
      entry.exists.store(true, std::memory_order_release);
    }
    return static_cast<T&>(*entry.object);
  }

 private:
  struct ExtensionEntry {
    std::atomic<bool> exists = false;  ///< cheaper to test than `once`
    std::once_flag once;
    std::unique_ptr<ContextExtension> object;
  };

  void agree_on_settings(const ContextOptions& options);
  void create_memory();
  void announce_departure() const;
  void post_exception(std::uint64_t signature, Fault fault) const;
  /// Throws the fatal failure that best explains why the context is broken.
  [[noreturn]] void throw_fatal_failure(std::string_view detail) const;
  Block* allocate_in(Heap& heap, const std::string& caller, FunctionRef<void(Allocate)> step);

  Platform m_platform;
  Settings m_settings;
  std::unique_ptr<Communicator> m_comm;
  std::unique_ptr<PeerGroup> m_peers;
  std::shared_ptr<Segments> m_segments;
  std::shared_ptr<Heap> m_heap;
  std::shared_ptr<Heap> m_view_heap;  ///< m_heap, unless the views are coarse-grained
  FloatAtomics m_float_atomics;
  std::unique_ptr<Trace> m_trace;
  std::unique_ptr<RemoteAccess> m_remote_access;
  StatusPageHandle m_status_page;
  RankStatus* m_status = nullptr;
  Region m_workspace;
  Region m_peer_buffers;
  std::uint64_t m_identity = 0;
  int m_common_teams = 1;
  bool m_runs_one_program = true;
  int m_exceptions_at_birth = std::uncaught_exceptions();
  std::atomic<bool> m_fatal_reported = false;   ///< check() has been called on the broken context
  std::array<ExtensionEntry, 32> m_extensions;  ///< last, so that they are destroyed first
  inline static std::atomic<std::size_t> s_extension_types = 0;
};

}  // namespace Irida::Impl
