#pragma once

#include <Cuda/Irida_CommonHeaps.hpp>

namespace Irida::Impl {

template <>
struct ExecutionBackend<Kokkos::HIP> {
  static constexpr bool is_gpu = true;
  static constexpr bool is_synchronous = false;
  static constexpr int team_size = 512;
  static constexpr int wavefront_size = 64;

  static int device(const Kokkos::HIP& exec) { return exec.hip_device(); }
  static void* stream(const Kokkos::HIP& exec) { return exec.hip_stream(); }
};

static_assert(ProvidesHeap<HeapBackend<Kokkos::HIPSpace>>);
static_assert(ExecutionBackendFor<ExecutionBackend<Kokkos::HIP>, Kokkos::HIP>);

}  // namespace Irida::Impl
