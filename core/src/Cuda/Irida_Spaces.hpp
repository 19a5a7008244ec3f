#pragma once

#include <Host/Irida_Spaces.hpp>
#include <impl/backend/Irida_ThisSourceFile.hpp>

#include <Kokkos_Core.hpp>

namespace Irida::Impl {

inline Platform cuda_platform(HeapKind kind) {
  const Kokkos::Cuda exec;
  return {.kind = kind,
          .gpu = make_gpu_runtime(exec.cuda_device()),
          .default_stream = exec.cuda_stream(),
          .source_files = ListedSourceFile::all()};
}

template <>
struct HeapBackend<Kokkos::CudaSpace> {
  static Platform platform() { return cuda_platform(HeapKind::Device); }
};

template <>
struct HeapBackend<Kokkos::CudaHostPinnedSpace> {
  static Platform platform() { return cuda_platform(HeapKind::Pinned); }
};

template <>
struct ExecutionBackend<Kokkos::Cuda> {
  static constexpr bool is_gpu = true;
  static constexpr bool is_synchronous = false;
  static constexpr int team_size = 512;

  static void* stream(const Kokkos::Cuda& exec) { return exec.cuda_stream(); }
};

}  // namespace Irida::Impl
