#pragma once

#include <impl/Irida_Settings.hpp>
#include <impl/backend/Irida_Platform.hpp>
#include <impl/mpi/Irida_Communicator.hpp>

#include <cstddef>
#include <memory>
#include <vector>

namespace Irida::Impl {

/// Which ranks share heaps with this one, and what hardware they have between them.
struct PeerGroup {
  /// Collective over `comm`. Peers are runs of at most `max_peers` of a node's ranks, in order.
  PeerGroup(Communicator& comm, const Platform& platform, const Settings& settings);

  int size() const { return static_cast<int>(ranks.size()); }

  /// Collective over the node: the `value` of each peer.
  template <class T>
  std::vector<T> gather(const T& value) const {
    const std::vector<T> all = node->all_gather(value, "Irida::Context");
    const auto first = all.begin() + (node->rank() - index);
    return {first, first + size()};
  }

  std::unique_ptr<Communicator> node;
  std::vector<int> ranks;  ///< ascending, this rank included
  int index = 0;           ///< of this rank in `ranks`
  GpuInfo gpu;
  int ranks_on_gpu = 1;  ///< of the whole job, this one included

  /// Teams of any size that can run at once on this rank's share of its GPU, or its host threads.
  int resident_teams = 1;

  // These are the same on all peers.
  int max_channels = 1;       ///< the largest resident_teams on a CPU, the smallest on a GPU
  int xcds = 1;               ///< 1 unless all their GPUs have the same number
  bool share_one_gpu = true;  ///< no link lies between any of them
  bool has_atomics = true;    ///< read-modify-write operations are atomic between all of them
};

}  // namespace Irida::Impl
