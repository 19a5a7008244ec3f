#include <impl/internode/Irida_Network.hpp>

#include <impl/util/Irida_Arithmetic.hpp>

#include <algorithm>
#include <numeric>

namespace Irida::Impl {
namespace {

/// `lowest` has, for each rank, the lowest rank of its group.
Groups make_groups(const std::vector<int>& lowest, int me) {
  Groups groups;
  groups.ranks.resize(lowest.size());
  groups.group_of.resize(lowest.size());
  std::iota(groups.ranks.begin(), groups.ranks.end(), 0);
  std::ranges::sort(groups.ranks, {}, [&](int rank) { return std::pair(lowest[rank], rank); });
  for (int place = 0; place < std::ssize(lowest); ++place) {
    const int rank = groups.ranks[place];
    if (rank == lowest[rank]) groups.starts.push_back(place);
    groups.group_of[rank] = static_cast<int>(groups.starts.size()) - 1;
    if (rank == me) groups.index = place - groups.starts.back();
  }
  groups.starts.push_back(static_cast<int>(lowest.size()));
  groups.mine = groups.group_of[me];
  groups.in_rank_order = std::ranges::is_sorted(groups.ranks);
  groups.rails = groups.size(0);
  for (int group = 0; group < groups.count(); ++group) {
    groups.rails = std::min(groups.rails, groups.size(group));
    groups.largest = std::max(groups.largest, groups.size(group));
  }
  return groups;
}

struct NetworkOwner : ContextExtension {
  explicit NetworkOwner(const ContextState&) {}
  std::shared_ptr<Network> network;
};

}  // namespace

const std::shared_ptr<Network>& Network::of(ContextState& state, const std::string& what) {
  std::shared_ptr<Network>& network = state.extension<NetworkOwner>().network;
  if (!network) network = std::make_shared<Network>(state, what);
  return network;
}

Network::Network(const ContextState& state, const std::string& what) {
  Communicator& comm = state.communicator();
  std::uint64_t aware = state.mpi_reaches_gpu() ? 1 : 0;
  comm.all_reduce({&aware, 1}, MPI_BOR, what);
  any_gpu_aware = aware != 0;
  std::vector<int> lowest(static_cast<std::size_t>(comm.size()));
  std::iota(lowest.begin(), lowest.end(), 0);
  alone = make_groups(lowest, comm.rank());
  alone.rail = comm.handle();
  peers = make_groups(comm.all_gather(state.peers().ranks.front(), what), comm.rank());
  if (peers.largest > 1) {
    m_rail = comm.split(peers.index, peers.mine, what);
    peers.rail = m_rail->handle();
  }

  // Seven parts fit in the half of the workspace that the channels leave.
  const std::size_t each = round_down(
      std::min(std::size_t{4} << 20, state.settings().workspace_bytes / 16), Heap::max_alignment);
  bytes = static_cast<std::int64_t>(each);
  comm.fail_together(what, [&] {
    buffer = state.buffer_for_mpi(each * 2 * depth);
    const Platform& platform = state.platform();
    if (peers.largest > 1)
      scratch =
          (platform.kind == HeapKind::Device ? Buffer::on_gpu : Buffer::pinned)(platform.gpu, each);
    for (std::vector<Pending>& requests : pending) requests.reserve(2 * lowest.size());
  });
}

}  // namespace Irida::Impl
