#pragma once

// Where the tiles of a collective are while MPI moves them, and how they get there and back.

#include <impl/dense/Irida_AllToAllVPlan.hpp>
#include <impl/dense/Irida_Call.hpp>
#include <impl/internode/Irida_Network.hpp>

#include <cstdint>

namespace Irida::Impl {

/// Elements `first` to `first + length` of every block.
struct PipelineTile {
  std::int64_t first;
  std::int64_t length;
  std::int64_t bytes;  ///< of one block's part
  int leader;          ///< which member of each group takes it across
  int slot;
};

struct Span {
  std::byte* data;
  std::int64_t bytes;
};

class PipelineTiles {
 public:
  /// `ragged` is null except in an all_to_all_v.
  PipelineTiles(Call& call, const HostAllToAllVPlan* ragged, const Network& network,
                const Groups& groups);

  /// Whether MPI can use the views of `call` where they are, if elements are numbered in `order`.
  static bool are_in_place(Call& call, Order order);

  /// The part of this group's input that goes to `group`, and of its output that comes from there.
  Span input_for(const PipelineTile& tile, int group) const;
  Span output_from(const PipelineTile& tile, int group) const;
  /// Where a reduction puts its result, and where it receives the other groups' shares.
  std::byte* result(const PipelineTile& tile) const;
  std::byte* received(const PipelineTile& tile) const { return part(tile, 1, false); }

  /// These two run on the call's instance, and are collective over the group.
  void up(const PipelineTile& tile, const StepRef& step) const;
  void down(const PipelineTile& tile) const;

  /// For a kernel of the call's instance, the place that MPI knows as `address`.
  std::byte* for_kernels(std::byte* address) const;

 private:
  std::byte* part(const PipelineTile& tile, int which, bool for_kernels) const;
  Piece piece(bool input, int rank, const PipelineTile& tile) const;
  /// Packs the tile of every input block, in the order of the groups, or unpacks the output's.
  void copy_blocks(bool input, const PipelineTile& tile, std::byte* packed) const;
  void copy(const Operand<max_view_rank>& operand, const Piece& piece, int blocks,
            std::byte* packed, bool pack) const;

  void among_peers(Collective collective, Span out, Span in, int root, const StepRef& step) const;
  /// From member `root` to each member whose `to` is not null.
  void spread(int root, std::byte* to, Span from) const;

  Call& m_call;
  const CallPlan& m_plan;
  const HostAllToAllVPlan* m_ragged;
  const Network& m_network;
  const Groups& m_groups;
  bool m_on_gpu;
  bool m_alone;
  bool m_input_in_place;
  bool m_output_in_place;
};

}  // namespace Irida::Impl
