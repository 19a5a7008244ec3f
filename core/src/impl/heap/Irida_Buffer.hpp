#pragma once

#include <impl/backend/Irida_Platform.hpp>

#include <cstddef>
#include <memory>

namespace Irida::Impl {

/// Memory that only this rank uses, aligned to 256 bytes. Copies share it. The functions that make
/// one may throw OutOfMemory. Freeing memory that a GPU can reach first waits for that GPU.
struct Buffer {
  static Buffer on_host(std::size_t bytes);
  static Buffer on_gpu(const std::shared_ptr<GpuRuntime>& gpu, std::size_t bytes);
  /// Host memory that `gpu` can reach too. The same as on_host() if `gpu` is null.
  static Buffer pinned(const std::shared_ptr<GpuRuntime>& gpu, std::size_t bytes);

  /// The address for a GPU's kernels, or for host code and MPI.
  std::byte* data(bool for_gpu) const { return for_gpu ? gpu_address : owner.get(); }

  std::shared_ptr<std::byte> owner;  ///< holding a copy of this keeps the memory alive
  std::byte* gpu_address = nullptr;
  std::size_t bytes = 0;
};

}  // namespace Irida::Impl
