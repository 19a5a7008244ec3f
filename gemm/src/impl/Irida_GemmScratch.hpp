#pragma once

// What the fused GEMMs of a context keep between calls: memory that only this rank uses, and the
// second instance of ProducerConsumer.

#include <impl/Irida_ElementTypes.hpp>
#include <impl/Irida_Matrix.hpp>
#include <impl/heap/Irida_Buffer.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace Irida::Impl {

class GemmScratch : public ContextExtension {
 public:
  /// At least `bytes` that the scope's instance can use, aligned to 256. Growing waits for the GPU.
  std::byte* reserve(const OperationScope& scope, std::size_t bytes);

  const Kokkos::DefaultExecutionSpace& second_instance(const OperationScope& scope);

 private:
  Buffer m_on_host;
  Buffer m_on_gpu;
  /// A captured graph may be replayed long after a larger call has replaced its memory.
  std::vector<std::shared_ptr<std::byte>> m_captured;
  std::optional<Kokkos::DefaultExecutionSpace> m_second;
};

/// These two launch a kernel on the instance, and involve no other rank. zero_on() rounds `bytes`
/// up to a multiple of 16.
void copy_on(const Instance& instance, int teams, Precision precision, const Matrix& to,
             const Matrix& from);
void zero_on(const Instance& instance, int teams, std::byte* data, std::int64_t bytes);

}  // namespace Irida::Impl
