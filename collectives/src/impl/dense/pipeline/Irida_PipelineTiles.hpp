#pragma once

#include <impl/dense/Irida_Call.hpp>
#include <impl/dense/Irida_UnevenPlan.hpp>
#include <impl/dense/pipeline/Irida_PipelineMemory.hpp>
#include <impl/dense/pipeline/Irida_PipelineShape.hpp>

#include <cstdint>
#include <span>

namespace Irida::Impl {

/// Elements `first` to `first + length` of every block.
struct PipelineTile {
  std::int64_t first;
  std::int64_t length;
  std::int64_t bytes;  ///< of that many elements
  int leader;          ///< the member of each group that sends and receives it through MPI
  int buffer;          ///< which of the leader's send and receive buffers it uses
};

/// Says where a tile is while MPI moves it, and runs the two intra-node steps that take it there
/// and back.
class PipelineTiles {
 public:
  /// `uneven` is null unless the blocks are uneven.
  PipelineTiles(Call& call, const HostUnevenPlan* uneven, const PipelineShape& shape);

  /// Whether MPI can use this rank's input or output zero-copy, with elements numbered in `order`.
  static bool is_zero_copy(Call& call, bool input, Order order);

  /// The part of this group's input that goes to `group`, and of its output that comes from there.
  Bytes input_for(const PipelineTile& tile, int group) const;
  Bytes output_from(const PipelineTile& tile, int group) const;
  /// Where a reduction puts its result.
  std::byte* result(const PipelineTile& tile) const;
  std::byte* send_buffer(const PipelineTile& tile) const {
    return m_buffers.data(false) + 2 * m_memory.buffer_bytes * tile.buffer;
  }
  std::byte* receive_buffer(const PipelineTile& tile) const {
    return send_buffer(tile) + m_memory.buffer_bytes;
  }
  /// Whether any of those may be out of the host's reach.
  bool are_in_gpu_memory() const { return m_in_gpu_memory; }

  /// The addresses above are those that MPI uses. This gives the same place for a kernel.
  std::byte* for_kernels(std::byte* address) const;

  /// Brings the group's input to the tile's leader, by `step` if that reduces or gathers it. It is
  /// collective over the group and runs on the call's instance, as does the next.
  void collect_at_leader(const PipelineTile& tile, const StepRef& step) const;
  /// Brings what the leader has received to the group's outputs.
  void distribute_from_leader(const PipelineTile& tile) const;

 private:
  /// Which of a buffer's equal parts holds the block of `group`, or its first block.
  int place_of(bool input, int group) const;
  Piece piece(bool input, int rank, const PipelineTile& tile) const;
  /// Packs the tile of every input block, in the order of the groups, or unpacks the output's.
  void copy_blocks(bool input, const PipelineTile& tile, std::byte* packed) const;
  /// Runs a collective of flat arrays on the peers' channels. An `out` at null receives nothing.
  void among_peers(Collective collective, Region out, Region in, int root,
                   const StepRef& step) const;
  /// From member `root` to each member whose `to` is not null, the root included.
  void broadcast_among_peers(int root, std::byte* to, Region from) const;

  Call& m_call;
  const HostUnevenPlan* m_uneven;
  const Groups& m_groups;
  bool m_in_gpu_memory;
  PipelineMemory& m_memory = m_call.state().extension<PipelineMemory>();
  const Buffer& m_buffers = m_in_gpu_memory ? m_memory.for_mpi : m_memory.on_host;
  const CallPlan& m_plan = m_call.plan();
  bool m_on_gpu = m_call.instance().is_gpu;
  bool m_singles = m_groups.largest == 1;  ///< each rank is a group by itself
  bool m_may_use_views = m_singles && (!m_on_gpu || m_in_gpu_memory);
  bool m_input_zero_copy =
      m_may_use_views && m_plan.in.present && is_zero_copy(m_call, true, m_plan.order);
  bool m_output_zero_copy =
      m_may_use_views && m_plan.out.present && is_zero_copy(m_call, false, m_plan.order);
};

}  // namespace Irida::Impl
