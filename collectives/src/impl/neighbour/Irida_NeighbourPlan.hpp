#pragma once

// The memory and the tables behind a Halo or an Exchange.

#include <impl/heap/Irida_Buffer.hpp>
#include <impl/heap/Irida_Heap.hpp>
#include <impl/neighbour/Irida_FieldShape.hpp>
#include <impl/neighbour/Irida_NeighbourMessages.hpp>
#include <impl/runtime/Irida_CallSequence.hpp>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace Irida::Impl {

/// Rank a's n-th link to rank b pairs with b's n-th link to a: the exports of each become the
/// imports of the other. A rank's link to itself pairs with itself.
struct NeighbourLink {
  int rank;
  Cells exports;
  Cells imports;
};

/// An array that the host has, and the GPU too if there is one.
template <class T>
struct Table {
  std::vector<T> on_host;
  Buffer on_gpu;

  void upload(const std::shared_ptr<GpuRuntime>& gpu, const std::vector<T>& values) {
    if (!gpu || values.empty()) return;
    on_gpu = Buffer::on_gpu(gpu, values.size() * sizeof(T));
    gpu->upload(on_gpu.data(true), values.data(), on_gpu.bytes);
  }
  const T* data(bool for_gpu) const {
    return for_gpu ? reinterpret_cast<const T*>(on_gpu.data(true)) : on_host.data();
  }
};

class NeighbourPlan {
 public:
  /// Collective, inside create_plan(). `links` are sorted by rank, and `name` is as in
  /// "Irida::Halo".
  NeighbourPlan(ContextState& state, const std::string& name, const FieldShape& shape,
                const std::vector<NeighbourLink>& links, std::vector<std::int64_t> indices);

  /// Points `job` at the plan's tables. The first scatter makes its own, which may run out of
  /// memory.
  void set_tables(NeighbourJob& job, bool for_gpu);

  ContextState& state() const { return *m_state; }
  const FieldShape& shape() const { return m_shape; }
  NeighbourMessages& messages() const { return *m_messages; }
  const std::shared_ptr<CallSequence>& calls() const { return m_calls; }
  /// Tells the plans of a context apart.
  std::uint64_t number() const { return m_number; }
  /// How many cells a call copies.
  std::int64_t cells() const { return m_cells; }

  /// As in "Irida::Halo::gather_begin".
  const std::string& function(bool scatters, Part part) const {
    const Names& names = scatters ? m_scatter_names : m_gather_names;
    if (part == Part::Whole) return names.whole;
    return part == Part::Begin ? names.begin : names.end;
  }

  /// The call that has begun and not ended, and a hash of its fields and operation.
  std::optional<CallId> pending;
  std::uint64_t pending_hash = 0;

 private:
  struct Names {
    std::string whole, begin = whole + "_begin", end = whole + "_end";
  };

  void make_reduce_tables();

  std::shared_ptr<ContextState> m_state;
  FieldShape m_shape;
  std::uint64_t m_number;
  Names m_gather_names, m_scatter_names;
  std::int64_t m_cells = 0;
  int m_remote_chunks = 0;
  BlockReference m_block;  ///< the chunks' counts of calls, and then the inboxes
  std::unique_ptr<NeighbourMessages> m_messages;
  std::shared_ptr<CallSequence> m_calls;
  Table<Chunk> m_chunks;
  Table<std::int64_t> m_indices;
  Table<ReduceTarget> m_targets;
  Table<ReduceSource> m_sources;
};

/// Collective. Returns what make() returns, which may communicate. If that throws anything on any
/// rank, all throw, and the context still works.
std::shared_ptr<NeighbourPlan> create_plan(ContextState& state, const char* name,
                                           FunctionRef<std::shared_ptr<NeighbourPlan>()> make);

}  // namespace Irida::Impl
