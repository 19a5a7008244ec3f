#pragma once

#include <impl/Irida_Settings.hpp>
#include <impl/backend/Irida_Platform.hpp>
#include <impl/mpi/Irida_Communicator.hpp>

#include <memory>
#include <vector>

namespace Irida::Impl {

/// Which ranks share heaps with this one, and what hardware they have between them.
struct PeerGroup {
  /// Collective over `comm`. Divides the ranks of each node, in order, into groups of `max_peers`.
  /// The last group may be smaller.
  PeerGroup(Communicator& comm, const Platform& platform, const Settings& settings);

  int size() const { return static_cast<int>(ranks.size()); }

  /// Returns the `value` of each peer, by index. All ranks of the node must call this together.
  template <class T>
  std::vector<T> gather(const T& value) const {
    const std::vector<T> all = node->all_gather(value, context_constructor);
    const auto first = all.begin() + (node->rank() - index);
    return {first, first + size()};
  }

  std::unique_ptr<Communicator> node;  ///< all ranks of this node, peers or not
  std::vector<int> ranks;              ///< ascending, this rank included
  std::vector<int> lowest_peer_of;     ///< by rank; empty if all ranks are peers
  int index = 0;                       ///< of this rank in `ranks`
  GpuInfo gpu;
  int ranks_on_gpu = 1;  ///< how many ranks of the whole job use this rank's GPU

  /// How many teams of any size can run at once on this rank's share of its GPU. On a CPU, the
  /// number of its threads.
  int resident_teams = 1;

  // These are the same on all peers.
  int max_channels = 1;       ///< the largest resident_teams on a CPU, the smallest on a GPU
  int xcds = 1;               ///< XCDs in each of their GPUs, or 1 if that differs
  bool share_one_gpu = true;  ///< they all use the same GPU, or none
  bool share_a_cache = true;  ///< their threads ran on cores with one last-level cache
  bool has_atomics = true;    ///< read-modify-write operations are atomic between all of them
};

}  // namespace Irida::Impl
