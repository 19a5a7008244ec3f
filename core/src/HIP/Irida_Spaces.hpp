#pragma once

#include <Host/Irida_Spaces.hpp>
#include <impl/backend/Irida_ThisSourceFile.hpp>

#include <Kokkos_Core.hpp>

namespace Irida::Impl {

inline Platform hip_platform(HeapKind kind) {
  const Kokkos::HIP exec;
  return {.kind = kind,
          .gpu = make_gpu_runtime(exec.hip_device()),
          .default_stream = exec.hip_stream(),
          .source_files = ListedSourceFile::all()};
}

template <>
struct HeapBackend<Kokkos::HIPSpace> {
  static Platform platform() { return hip_platform(HeapKind::Device); }
};

template <>
struct HeapBackend<Kokkos::HIPHostPinnedSpace> {
  static Platform platform() { return hip_platform(HeapKind::Pinned); }
};

template <>
struct ExecutionBackend<Kokkos::HIP> {
  static constexpr bool is_gpu = true;
  static constexpr bool is_synchronous = false;
  static constexpr int team_size = 512;

  static void* stream(const Kokkos::HIP& exec) { return exec.hip_stream(); }
};

}  // namespace Irida::Impl
