#pragma once

#include <impl/backend/Irida_Platform.hpp>

#include <cstddef>
#include <memory>

namespace Irida::Impl {

/// Memory that only this rank uses, aligned to 256 bytes. Copies share it. The functions that make
/// one may throw OutOfMemory. Freeing memory that a GPU can reach first waits for that GPU.
class Buffer {
 public:
  Buffer() = default;
  static Buffer on_host(std::size_t bytes);
  static Buffer on_gpu(const std::shared_ptr<GpuRuntime>& gpu, std::size_t bytes);
  /// Host memory that `gpu` can reach too. The same as on_host() if `gpu` is null.
  static Buffer pinned(const std::shared_ptr<GpuRuntime>& gpu, std::size_t bytes);

  /// The address for a GPU's kernels, or for host code and MPI.
  std::byte* data(bool for_gpu) const { return for_gpu ? m_for_gpu : m_memory.get(); }
  std::size_t bytes() const { return m_bytes; }
  /// Holding a copy of this keeps the memory alive.
  const std::shared_ptr<std::byte>& owner() const { return m_memory; }

 private:
  std::shared_ptr<std::byte> m_memory;
  std::byte* m_for_gpu = nullptr;
  std::size_t m_bytes = 0;
};

}  // namespace Irida::Impl
