#pragma once

// What the collectives keep for reaching ranks that are not peers.

#include <impl/Irida_ContextState.hpp>
#include <impl/heap/Irida_Buffer.hpp>

#include <mpi.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

namespace Irida::Impl {

/// The ranks in groups, which MPI joins by rails: rail j has member j of every group.
struct Groups {
  std::vector<int> ranks;     ///< group by group, in the order of their lowest ranks
  std::vector<int> starts;    ///< of each group in `ranks`, and then the end
  std::vector<int> group_of;  ///< by rank
  int mine = 0;
  int index = 0;  ///< of this rank in its group
  int rails = 1;  ///< the size of the smallest group
  int largest = 1;
  bool in_rank_order = true;
  MPI_Comm rail = MPI_COMM_NULL;  ///< this rank's, in which a rank is the number of its group

  int count() const { return static_cast<int>(starts.size()) - 1; }
  int size(int group) const { return starts[group + 1] - starts[group]; }
};

class Network {
 public:
  /// A tile is being packed, one is on its way to be combined, and one is on its way back.
  static constexpr int depth = 3;

  struct Pending {
    MPI_Request request;
    int rank;  ///< negative for all
  };

  /// The context's one network. The first call makes it, and is collective.
  static const std::shared_ptr<Network>& of(ContextState& state, const std::string& what);

  /// Collective. All ranks must be known to be making this call.
  Network(const ContextState& state, const std::string& what);

  Groups alone;  ///< each rank by itself
  Groups peers;

  /// The size of what is sent, what is received, and the scratch.
  std::int64_t bytes;
  /// For each tile in flight, one part to send and then one to receive.
  Buffer buffer;
  /// Some rank hands GPU memory to MPI. Open MPI takes that in sends and receives, but not in
  /// collectives that do not block.
  bool any_gpu_aware;
  /// For packing what passes between peers.
  Buffer scratch;
  std::array<std::vector<Pending>, depth> pending;

 private:
  std::unique_ptr<Communicator> m_rail;
};

}  // namespace Irida::Impl
