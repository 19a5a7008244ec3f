#pragma once

#include <Host/Irida_Spaces.hpp>
#include <impl/backend/Irida_ThisSourceFile.hpp>

namespace Irida::Impl {

template <HeapKind Kind>
struct CudaHeap {
  static Platform platform() {
    const Kokkos::Cuda exec;
    return {.kind = Kind,
            .gpu = make_gpu_runtime(exec.cuda_device()),
            .default_stream = exec.cuda_stream(),
            .source_files = ListedSourceFile::all()};
  }
};

template <>
struct HeapBackend<Kokkos::CudaSpace> : CudaHeap<HeapKind::Device> {};

template <>
struct HeapBackend<Kokkos::CudaHostPinnedSpace> : CudaHeap<HeapKind::Pinned> {};

template <>
struct ExecutionBackend<Kokkos::Cuda> {
  static constexpr bool is_gpu = true;
  static constexpr bool is_synchronous = false;
  static constexpr int team_size = 512;

  static void* stream(const Kokkos::Cuda& exec) { return exec.cuda_stream(); }
};

static_assert(ProvidesHeap<HeapBackend<Kokkos::CudaSpace>>);
static_assert(ProvidesHeap<HeapBackend<Kokkos::CudaHostPinnedSpace>>);
static_assert(ExecutionBackendFor<ExecutionBackend<Kokkos::Cuda>, Kokkos::Cuda>);

}  // namespace Irida::Impl
