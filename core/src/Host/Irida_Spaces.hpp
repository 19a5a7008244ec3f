#pragma once

#include <impl/backend/Irida_Platform.hpp>

#include <Kokkos_Core.hpp>

namespace Irida::Impl {

template <>
struct HeapBackend<Kokkos::HostSpace> {
  static Platform platform() {
    return {.host_threads = Kokkos::DefaultHostExecutionSpace().concurrency()};
  }
};

/// How to launch on an execution space. The GPU back ends specialise it.
template <class ExecutionSpace>
struct ExecutionBackend {
  static constexpr bool is_gpu = false;
  static constexpr int team_size = 1;

  /// Only HPX returns from a launch before the kernel has finished.
#if defined(KOKKOS_ENABLE_HPX)
  static constexpr bool is_synchronous = !std::is_same_v<ExecutionSpace, Kokkos::Experimental::HPX>;
#else
  static constexpr bool is_synchronous = true;
#endif

  static void* stream(const ExecutionSpace&) { return nullptr; }
};

}  // namespace Irida::Impl
