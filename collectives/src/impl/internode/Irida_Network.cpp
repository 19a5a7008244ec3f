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
  std::shared_ptr<Network> network;
};

}  // namespace

const std::shared_ptr<Network>& Network::of(ContextState& state, const std::string& what) {
  std::shared_ptr<Network>& network = state.extension<NetworkOwner>().network;
  if (network) return network;
  std::shared_ptr<Network> made;
  state.communicator().fail_together(what, [&] { made = std::make_shared<Network>(state, what); });
  return network = std::move(made);
}

Network::Network(const ContextState& state, const std::string& what) {
  Communicator& comm = state.communicator();
  std::uint64_t aware = state.mpi_reaches_gpu() ? 1 : 0;
  comm.all_reduce({&aware, 1}, MPI_BOR, what);
  any_gpu_aware = aware != 0;
  std::vector<int> lowest(static_cast<std::size_t>(comm.size()));
  std::iota(lowest.begin(), lowest.end(), 0);
  singles = make_groups(lowest, comm.rank());
  singles.rail = comm.handle();
  peers = make_groups(comm.all_gather(state.peers().ranks.front(), what), comm.rank());
  if (peers.largest > 1) {
    m_rail = comm.split(peers.index, peers.mine, what);
    peers.rail = m_rail->handle();
  }

  // Three send buffers, three receive buffers and one scratch buffer. A sixteenth of the workspace
  // for each keeps them within the half that the channels leave free.
  constexpr std::size_t max_bytes = 4 << 20;
  const std::size_t bytes =
      round_down(std::min(max_bytes, state.settings().workspace_bytes / 16), Heap::max_alignment);
  buffer_bytes = static_cast<std::int64_t>(bytes);
  buffers = state.buffer_for_mpi(bytes * 2 * depth);
  const auto allocate = state.platform().kind == HeapKind::Device ? Buffer::on_gpu : Buffer::pinned;
  if (peers.largest > 1) scratch = allocate(state.platform().gpu, bytes);
  for (int tile = 0; tile < depth; ++tile)
    transports.emplace_back(comm, 0, lowest.size(), buffers.owner);
}

}  // namespace Irida::Impl
