#pragma once

#include <Host/Irida_Runtime.hpp>
#include <impl/backend/Irida_Concepts.hpp>

namespace Irida::Impl {

template <>
struct HeapBackend<Kokkos::HostSpace> {
  static Platform platform() {
    return {.host_threads = allowed_threads(Kokkos::DefaultHostExecutionSpace().concurrency())};
  }
};

/// An ExecutionBackendFor any of the host's execution spaces. The GPU back ends specialise it.
template <class ExecutionSpace>
struct ExecutionBackend {
  static constexpr bool is_gpu = false;
  static constexpr int team_size = 1;
  static constexpr int wavefront_size = 1;

  /// Only HPX returns from a launch before the kernel has finished.
#if defined(KOKKOS_ENABLE_HPX)
  static constexpr bool is_synchronous = !std::is_same_v<ExecutionSpace, Kokkos::Experimental::HPX>;
#else
  static constexpr bool is_synchronous = true;
#endif

  static void* stream(const ExecutionSpace&) { return nullptr; }
};

static_assert(ProvidesHeap<HeapBackend<Kokkos::HostSpace>>);
static_assert(ExecutionBackendFor<ExecutionBackend<Kokkos::DefaultHostExecutionSpace>,
                                  Kokkos::DefaultHostExecutionSpace>);

}  // namespace Irida::Impl
