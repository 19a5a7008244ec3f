#pragma once

#include <impl/dense/pipeline/Irida_PipelineTiles.hpp>
#include <impl/internode/Irida_Patterns.hpp>

namespace Irida::Impl {

/// The inter-node step of the pipeline: the MPI messages between the ranks that lead one tile, one
/// rank in each group.
class LeaderExchange {
 public:
  LeaderExchange(Call& call, const PipelineShape& shape, const PipelineTiles& tiles,
                 const CombinerRef& combiner)
      : m_call(call), m_shape(shape), m_tiles(tiles), m_combiner(combiner) {}

  /// Starts it, once the tile is ready on this rank's instance. If it `is_last`, finish() follows
  /// at once.
  void start(const PipelineTile& tile, bool is_last) const;
  void finish(const PipelineTile& tile) const;

 private:
  // These write the tile's schedule.
  void move(const PipelineTile& tile, Transport& transport, const Patterns& patterns) const;
  void broadcast(const PipelineTile& tile, Transport& transport, const Patterns& patterns) const;
  void reduce(const PipelineTile& tile, CombiningTransport& transport,
              const Patterns& patterns) const;

  /// The part of `whole`, a tile that is not split into blocks, for which `group` is responsible.
  Bytes share_of(std::byte* whole, const PipelineTile& tile, int group) const;
  /// The part of this group's input that `group` combines.
  Bytes contribution(const PipelineTile& tile, int group) const;
  /// On the GPU if the rows are in its memory.
  void combine(GroupRows rows) const;

  Call& m_call;
  const PipelineShape& m_shape;
  const PipelineTiles& m_tiles;
  const CombinerRef& m_combiner;
  const CallPlan& m_plan = m_call.plan();
  const Groups& m_groups = m_shape.groups;
  PipelineMemory& m_memory = m_call.state().extension<PipelineMemory>();
  int m_me = m_groups.mine;                     ///< this rank's group
  int m_root = m_groups.group_of[m_plan.root];  ///< the root's group
};

}  // namespace Irida::Impl
