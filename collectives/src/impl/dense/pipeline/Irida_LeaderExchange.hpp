#pragma once

// The messages that take a tile from its leader in each group to the other groups' leaders.

#include <impl/dense/pipeline/Irida_PipelineTiles.hpp>

namespace Irida::Impl {

class LeaderExchange {
 public:
  LeaderExchange(Call& call, const Groups& groups, const PipelineTiles& tiles,
                 const CombinerRef& combiner);

  /// A leader calls these three in turn: to post the first messages, to combine what they brought
  /// and post any second ones, and to wait for the last.
  void start(const PipelineTile& tile) const;
  void advance(const PipelineTile& tile) const;
  void await(const PipelineTile& tile) const;

 private:
  using Scheme = LeaderScheme;

  Scheme choose_scheme() const;
  bool sends(int from, int to) const { return m_plan.traits.sends(from, to, m_root); }

  /// The part of `whole`, a tile that is not split, which falls to `group`.
  Span share_of(std::byte* whole, const PipelineTile& tile, int group) const;
  /// The part of this group's input that `group` combines.
  Span contribution(const PipelineTile& tile, int group) const;
  std::byte* broadcast_data(const PipelineTile& tile) const;
  void combine(const PipelineTile& tile, std::byte* result) const;

  /// Has start_request(MPI_Request*) post a message with `group`, or with all if that is negative.
  template <class Start>
  void begin(const PipelineTile& tile, int group, const Start& start_request) const;
  /// Sends sent(group) to each other group, and receives received(group), unless they are empty.
  template <class Sent, class Received>
  void trade(const PipelineTile& tile, const Sent& sent, const Received& received) const;
  /// `function` is MPI_Isend or MPI_Irecv.
  template <class MpiFunction>
  void post(MpiFunction function, const PipelineTile& tile, int group, Span span) const;
  void move_own_part(const PipelineTile& tile) const;

  Call& m_call;
  const CallPlan& m_plan;
  const std::shared_ptr<Network>& m_network;
  const Groups& m_groups;
  const PipelineTiles& m_tiles;
  const CombinerRef& m_combiner;
  int m_me;  ///< this and the next are groups
  int m_root;
  Scheme m_scheme;
};

}  // namespace Irida::Impl
