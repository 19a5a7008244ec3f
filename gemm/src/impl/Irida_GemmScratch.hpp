#pragma once

// What the fused GEMMs of a context keep between calls: memory that only this rank uses, and the
// second instance of ProducerConsumer.

#include <impl/Irida_Matrix.hpp>
#include <impl/heap/Irida_Buffer.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace Irida::Impl {

/// Whether the instance is being captured into a graph.
inline bool is_captured(const OperationScope& scope) {
  return scope.instance().is_gpu &&
         scope.state().platform().gpu->is_capturing(scope.instance().stream);
}

class GemmScratch : public ContextExtension {
 public:
  explicit GemmScratch(const ContextState&) {}
  static GemmScratch& of(const OperationScope& scope);

  /// At least `bytes` that the turn's instance can use, aligned to 256. Growing waits for the GPU.
  std::byte* reserve(const OperationScope& scope, std::size_t bytes);

  const Kokkos::DefaultExecutionSpace& second_instance(const OperationScope& scope);

  /// For what the hosts tell each other.
  std::vector<std::int64_t> words;

 private:
  Buffer m_on_host;
  Buffer m_on_gpu;
  /// A captured graph may be replayed long after a larger call has replaced its memory.
  std::vector<std::shared_ptr<std::byte>> m_captured;
  std::optional<Kokkos::DefaultExecutionSpace> m_second;
};

/// These two run on the instance, and need no channels.
void copy_on(const Instance& instance, int teams, const Matrix& to, const Matrix& from);
void zero_on(const Instance& instance, int teams, std::byte* data, std::int64_t bytes);

}  // namespace Irida::Impl
