#pragma once

#include <Host/Irida_Threads.hpp>
#include <Irida_ContextOptions.hpp>
#include <Irida_DeviceContext.hpp>
#include <Irida_Error.hpp>
#include <impl/Irida_ContextState.hpp>
#include <impl/backend/Irida_Backend.hpp>
#include <impl/util/Irida_Text.hpp>

#include <Kokkos_Core.hpp>

#include <mpi.h>

#include <cstddef>
#include <memory>
#include <span>

namespace Irida {

/// The ranks of a communicator, each with a heap in MemorySpace that its peers map. A rank's peers
/// are the ranks on its node, unless ContextOptions::max_peers limits them.
///
/// Copies share one context. Destroying the last is not collective, but waits for this rank's GPU.
/// If a kernel of this rank has failed and no call has thrown that failure yet, it prints the
/// failure and aborts.
///
/// Only the constructor and fence() block. The other members throw only if the context has been
/// moved from, which is an InvalidArgument.
template <class MemorySpace = Kokkos::DefaultExecutionSpace::memory_space>
class Context {
  static_assert(Impl::ProvidesHeap<Impl::HeapBackend<MemorySpace>>,
                "Irida::Context: a heap can be in HostSpace, CudaSpace, HIPSpace or "
                "SharedHostPinnedSpace");

 public:
  using memory_space = MemorySpace;

  /// Creates the heaps and maps those of the peers. Collective over `comm`, and blocks until all of
  /// its ranks have made the call. A failure on one rank is thrown on all, except that a rank
  /// throws alone if it cannot communicate at all.
  /// \param comm An intracommunicator. The context uses a duplicate of it.
  /// \param options Sizes, limits and switches. Those left unset come from the environment.
  /// \throws InvalidArgument if `comm` is null or an intercommunicator, an option or environment
  ///   variable cannot be accepted, or the trace file cannot be written.
  /// \throws Disagreement if the ranks differ in their memory space, or in an option that they must
  ///   share.
  /// \throws OutOfMemory if there is no room for the heap.
  /// \throws Timeout if a rank does not make the call within the time-out.
  /// \throws Error if MPI or Kokkos is not running, a peer's heap cannot be mapped, or
  ///   ContextOptions::uses_float_atomics is true and those atomics do not work.
  explicit Context(MPI_Comm comm, const ContextOptions& options = {}) {
    if (!Kokkos::is_initialized()) {
      throw Error(
          "Irida::Context: Kokkos is not running; create contexts between "
          "Kokkos::initialize and Kokkos::finalize");
    }
    m_state = std::make_shared<Impl::ContextState>(comm, options,
                                                   Impl::HeapBackend<MemorySpace>::platform());
  }

  /// \return This process's rank in the communicator.
  int rank() const { return impl_state().rank(); }

  /// \return The number of ranks in the communicator.
  int size() const { return impl_state().size(); }

  /// \param rank Any integer. One that is out of range is not a peer.
  /// \return Whether the heap of `rank` is mapped here. A rank is its own peer.
  bool is_peer(int rank) const { return impl_state().is_peer(rank); }

  /// \return The ranks whose heaps are mapped here, this one included, in ascending order. The span
  ///   is valid while this context lives.
  std::span<const int> peers() const { return impl_state().peers().ranks; }

  /// \return Whether every rank is a peer of every other. It is the same on all ranks.
  bool all_are_peers() const { return impl_state().all_are_peers(); }

  /// \return A communicator of the context's ranks, in the same order, for your own MPI calls.
  ///   Irida sends nothing on it. It is valid while this context lives; do not free it.
  MPI_Comm comm() const { return impl_state().communicator().handle_for_user(); }

  /// \return The size of each rank's heap, used or not: ContextOptions::heap_bytes, rounded up to a
  ///   multiple of 256.
  std::size_t heap_bytes() const { return impl_state().view_region().bytes; }

  /// \return Whether Kokkos's floating-point atomics work on this rank's SymmetricViews, as they
  ///   are compiled in every source file that includes Irida. They may not on an MI200.
  bool has_float_atomics() const { return impl_state().float_atomics().work(); }

  /// A kernel whose teams wait for other ranks must launch no more teams than this.
  /// \return How many teams of a kernel can run at once on this rank, leaving room for the ranks
  ///   that share its GPU. On a CPU, the number of threads, or 1 if OpenMP may start fewer.
  int resident_teams() const { return impl_state().usable_teams(); }

  /// The league size for a kernel whose teams each work with the same team of the other ranks.
  /// \return The smallest resident_teams() of any rank when the context was created.
  int common_teams() const { return impl_state().common_teams(); }

  /// \return The handle through which kernels reach the peers' memory. It is valid while this
  ///   context lives.
  DeviceContext device() const { return DeviceContext(impl_state()); }

  /// Blocks until this rank's work on `exec` has finished, and then reports any failure. It is not
  /// collective, and does not wait for other ranks.
  /// \param exec The execution space instance to wait for.
  /// \throws InvalidArgument if it is called inside a kernel.
  /// \throws InvalidArgument, Timeout, Disagreement or Error for a failure in a kernel. A failed
  ///   DeviceContext call of this rank is thrown once, and the context still works. A failed
  ///   collective, on any peer, breaks the context and is thrown every time.
  template <class ExecutionSpace>
  void fence(const ExecutionSpace& exec) const {
    using Backend = Impl::ExecutionBackend<ExecutionSpace>;
    if constexpr (Impl::is_openmp<ExecutionSpace>) Impl::require_outside_kernel(exec);
    if (!Backend::is_gpu || !impl_state().wait_for_stream(Backend::stream(exec)))
      exec.fence("Irida::Context::fence");
    impl_state().check();
  }

  /// Blocks until this rank's work on all instances has finished, and then reports any failure. It
  /// is not collective, and does not wait for other ranks.
  /// \throws Error or one of its subclasses, as fence(exec) does.
  void fence() const {
    impl_state().wait_for_gpu();
    Impl::require_outside_kernel();
    Kokkos::fence("Irida::Context::fence");
    impl_state().check();
  }

  /// For Irida's own use.
  Impl::ContextState& impl_state() const {
    if (!m_state) Impl::reject("Irida::Context: it was used after it had been moved from");
    return *m_state;
  }

 private:
  std::shared_ptr<Impl::ContextState> m_state;
};

}  // namespace Irida
