#pragma once

#include <impl/dense/pipeline/Irida_PipelineTiles.hpp>

namespace Irida::Impl {

/// The inter-node step of the pipeline: the MPI messages between the ranks that lead one tile, one
/// rank in each group. It takes one or two rounds of messages, as the LeaderScheme says.
class LeaderExchange {
 public:
  LeaderExchange(Call& call, Network& network, const Groups& groups, const PipelineTiles& tiles,
                 const CombinerRef& combiner)
      : m_call(call), m_network(network), m_groups(groups), m_tiles(tiles), m_combiner(combiner) {}

  /// Starts the first round, once the tile is ready on this rank's instance.
  void start(const PipelineTile& tile) const;
  /// Waits for the first round, combines what it brought, and starts the second; each only if the
  /// scheme has it.
  void advance(const PipelineTile& tile) const;
  /// Waits for the round that is in flight.
  void wait(const PipelineTile& tile) const { transport(tile).wait(m_call.function()); }

 private:
  LeaderScheme choose_scheme() const;
  Transport& transport(const PipelineTile& tile) const { return m_network.transports[tile.buffer]; }
  bool sends(int from, int to) const { return m_plan.traits.sends(from, to, m_root); }

  /// The part of `whole`, a tile that is not split into blocks, for which `group` is responsible.
  Bytes share_of(std::byte* whole, const PipelineTile& tile, int group) const;
  /// The part of this group's input that `group` combines.
  Bytes contribution(const PipelineTile& tile, int group) const;
  Bytes broadcast_data(const PipelineTile& tile) const;
  void combine(const PipelineTile& tile, std::byte* result) const;
  void move_own_part(const PipelineTile& tile) const;

  /// Sends sent(group) to each other group and receives received(group), unless they are empty.
  using BytesOf = FunctionRef<Bytes(int group)>;
  void send_and_receive(const PipelineTile& tile, BytesOf sent, BytesOf received) const;

  Call& m_call;
  const CallPlan& m_plan = m_call.plan();
  Network& m_network;
  const Groups& m_groups;
  const PipelineTiles& m_tiles;
  const CombinerRef& m_combiner;
  int m_me = m_groups.mine;                     ///< this rank's group
  int m_root = m_groups.group_of[m_plan.root];  ///< the root's group
  LeaderScheme m_scheme = choose_scheme();
};

}  // namespace Irida::Impl
