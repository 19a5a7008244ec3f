#pragma once

#include <Cuda/Irida_CommonHeaps.hpp>

namespace Irida::Impl {

template <>
struct ExecutionBackend<Kokkos::Cuda> {
  static constexpr bool is_gpu = true;
  static constexpr bool is_synchronous = false;
  static constexpr int team_size = 512;
  static constexpr int wavefront_size = 32;

  static int device(const Kokkos::Cuda& exec) { return exec.cuda_device(); }
  static void* stream(const Kokkos::Cuda& exec) { return exec.cuda_stream(); }
};

static_assert(ProvidesHeap<HeapBackend<Kokkos::CudaSpace>>);
static_assert(ExecutionBackendFor<ExecutionBackend<Kokkos::Cuda>, Kokkos::Cuda>);

}  // namespace Irida::Impl
