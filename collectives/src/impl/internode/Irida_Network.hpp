#pragma once

// What a context keeps for collectives among ranks that are not all peers.

#include <impl/Irida_ContextState.hpp>
#include <impl/internode/Irida_Transport.hpp>

#include <deque>
#include <memory>
#include <string>
#include <vector>

namespace Irida::Impl {

/// A division of the ranks into groups. MPI joins the groups by rails: rail j is a communicator of
/// member j of every group, in which a rank's number is that of its group.
struct Groups {
  std::vector<int> ranks;     ///< group after group, ordered by their lowest ranks
  std::vector<int> starts;    ///< where each group starts in `ranks`, and then the end of the last
  std::vector<int> group_of;  ///< by rank
  int mine = 0;               ///< this rank's group
  int index = 0;              ///< this rank's place in its group
  int rails = 1;              ///< the size of the smallest group
  int largest = 1;            ///< and of the largest
  bool in_rank_order = true;  ///< `ranks` ascends
  MPI_Comm rail = MPI_COMM_NULL;  ///< the one that this rank is on

  int count() const { return static_cast<int>(starts.size()) - 1; }
  int size(int group) const { return starts[group + 1] - starts[group]; }
  /// The member of `group` on this rank's rail.
  MpiAddress address_of(int group) const { return {rail, group, ranks[starts[group] + index]}; }
};

class Network {
 public:
  /// The tiles that a rank has in flight: one is being packed, one is on its way to be combined,
  /// and one is on its way back.
  static constexpr int depth = 3;

  /// The context's one network. The first call makes it and is collective; all ranks must then be
  /// known to be making that call. It is shared so that it can outlive the context after a failure.
  static const std::shared_ptr<Network>& of(ContextState& state, const std::string& what);
  Network(const ContextState& state, const std::string& what);

  Groups singles;  ///< each rank is a group by itself
  Groups peers;    ///< each group of peers is a group

  std::int64_t buffer_bytes;  ///< of each send buffer, each receive buffer, and the scratch buffer
  Buffer buffers;             ///< a send buffer and a receive buffer for each tile in flight
  Buffer scratch;             ///< for packing what passes between peers
  std::deque<Transport> transports;  ///< one for each tile in flight
  /// Some rank hands GPU memory to MPI. Open MPI accepts that in sends and receives, but not in
  /// non-blocking collectives.
  bool any_gpu_aware;

 private:
  std::unique_ptr<Communicator> m_rail;
};

}  // namespace Irida::Impl
