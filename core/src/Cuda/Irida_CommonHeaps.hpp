#pragma once

// The heaps of a GPU, which are the same in CUDA and in HIP.

#include <Host/Irida_Spaces.hpp>
#include <impl/backend/Irida_ThisSourceFile.hpp>

namespace Irida::Impl {

template <HeapKind Kind, class ExecutionSpace = Kokkos::DefaultExecutionSpace>
struct GpuHeap {
  static Platform platform() {
    const ExecutionSpace exec;
    return {.kind = Kind,
            .gpu = make_gpu_runtime(ExecutionBackend<ExecutionSpace>::device(exec)),
            .default_stream = ExecutionBackend<ExecutionSpace>::stream(exec),
            .source_files = ListedSourceFile::all()};
  }
};

template <>
struct HeapBackend<Kokkos::DefaultExecutionSpace::memory_space> : GpuHeap<HeapKind::Device> {};

template <>
struct HeapBackend<Kokkos::SharedHostPinnedSpace> : GpuHeap<HeapKind::Pinned> {};

}  // namespace Irida::Impl
