#pragma once

// What a context keeps for collectives that go through MPI.

#include <impl/Irida_ContextState.hpp>

#include <vector>

namespace Irida::Impl {

/// A division of the ranks into groups. MPI joins the groups by rails: rail j is member j of every
/// group.
struct Groups {
  std::vector<int> ranks;     ///< group after group, ordered by their lowest ranks
  std::vector<int> starts;    ///< where each group starts in `ranks`, and then the end of the last
  std::vector<int> group_of;  ///< by rank
  int mine = 0;               ///< this rank's group
  int index = 0;              ///< this rank's place in its group
  int rails = 1;              ///< the size of the smallest group
  int largest = 1;            ///< and of the largest
  bool in_rank_order = true;  ///< `ranks` ascends

  int count() const { return static_cast<int>(starts.size()) - 1; }
  int size(int group) const { return starts[group + 1] - starts[group]; }
  /// The member of `group` on this rank's rail.
  int rank_in(int group) const { return ranks[starts[group] + index]; }
};

/// Making it involves no other rank, and may throw OutOfMemory.
struct Network : ContextExtension {
  explicit Network(const ContextState& state);

  Groups singles;  ///< each rank is a group by itself
  Groups peers;  ///< each group of peers is a group; if all ranks are peers, the same as `singles`

  /// Where a call whose data rides with its agreement packs its input, and makes its output. Each
  /// has Agreement::capacity().
  Buffer cargo_in, cargo_out;
  Buffer cargo_scratch;  ///< as large, and only for the host
};

}  // namespace Irida::Impl
