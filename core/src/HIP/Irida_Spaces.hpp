#pragma once

#include <Host/Irida_Spaces.hpp>
#include <impl/backend/Irida_ThisSourceFile.hpp>

namespace Irida::Impl {

template <HeapKind Kind>
struct HipHeap {
  static Platform platform() {
    const Kokkos::HIP exec;
    return {.kind = Kind,
            .gpu = make_gpu_runtime(exec.hip_device()),
            .default_stream = exec.hip_stream(),
            .source_files = ListedSourceFile::all()};
  }
};

template <>
struct HeapBackend<Kokkos::HIPSpace> : HipHeap<HeapKind::Device> {};

template <>
struct HeapBackend<Kokkos::HIPHostPinnedSpace> : HipHeap<HeapKind::Pinned> {};

template <>
struct ExecutionBackend<Kokkos::HIP> {
  static constexpr bool is_gpu = true;
  static constexpr bool is_synchronous = false;
  static constexpr int team_size = 512;

  static void* stream(const Kokkos::HIP& exec) { return exec.hip_stream(); }
};

static_assert(ProvidesHeap<HeapBackend<Kokkos::HIPSpace>>);
static_assert(ProvidesHeap<HeapBackend<Kokkos::HIPHostPinnedSpace>>);
static_assert(ExecutionBackendFor<ExecutionBackend<Kokkos::HIP>, Kokkos::HIP>);

}  // namespace Irida::Impl
