#pragma once

#include <Irida_ContextOptions.hpp>
#include <Irida_DeviceContext.hpp>
#include <Irida_Error.hpp>
#include <impl/Irida_ContextState.hpp>
#include <impl/backend/Irida_Backend.hpp>

#include <Kokkos_Core.hpp>

#include <mpi.h>

#include <cstddef>
#include <memory>

namespace Irida {

/// The ranks of a communicator, each with a heap in MemorySpace that its peers map.
///
/// Copies share one context. Destroying the last is not collective.
template <class MemorySpace = Kokkos::DefaultExecutionSpace::memory_space>
class Context {
  static_assert(Impl::ProvidesHeap<Impl::HeapBackend<MemorySpace>>,
                "Irida::Context: a heap can be in HostSpace, CudaSpace, HIPSpace or "
                "SharedHostPinnedSpace");

 public:
  using memory_space = MemorySpace;

  /// Collective over `comm`. Throws on all ranks or on none.
  explicit Context(MPI_Comm comm, const ContextOptions& options = {}) {
    if (!Kokkos::is_initialized()) {
      throw Error(
          "Irida::Context: Kokkos is not running; create contexts between "
          "Kokkos::initialize and Kokkos::finalize");
    }
    m_state = std::make_shared<Impl::ContextState>(comm, options,
                                                   Impl::HeapBackend<MemorySpace>::platform());
  }

  int rank() const { return m_state->rank(); }
  int size() const { return m_state->size(); }
  /// Whether `rank`'s heap is mapped here. A rank is its own peer.
  bool is_peer(int rank) const { return m_state->is_peer(rank); }

  std::size_t heap_bytes() const { return m_state->view_region().bytes; }

  /// Whether Kokkos's floating-point atomics work on this rank's SymmetricViews, as they are
  /// compiled in every source file that includes Irida. They may not on an MI200.
  bool has_float_atomics() const { return m_state->float_atomics().work(); }

  /// How many teams of a kernel can run at once on this rank, leaving room for the ranks that share
  /// its GPU. On a CPU, the number of threads. Teams that wait for other ranks must fit in this.
  int resident_teams() const { return m_state->peers().resident_teams; }

  DeviceContext device() const { return DeviceContext(*m_state); }

  /// Waits for `exec`, and throws if an operation has failed. It does not wait for other ranks.
  template <class ExecutionSpace>
  void fence(const ExecutionSpace& exec) const {
    exec.fence("Irida::Context::fence");
    m_state->check();
  }

  /// The same for all instances.
  void fence() const {
    Kokkos::fence("Irida::Context::fence");
    m_state->check();
  }

  Impl::ContextState& impl_state() const { return *m_state; }

 private:
  std::shared_ptr<Impl::ContextState> m_state;
};

}  // namespace Irida
