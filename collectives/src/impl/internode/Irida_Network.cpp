#include <impl/internode/Irida_Network.hpp>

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

}  // namespace

Network::Network(const ContextState& state) {
  std::vector<int> each(static_cast<std::size_t>(state.size()));
  std::iota(each.begin(), each.end(), 0);
  singles = make_groups(each, state.rank());
  peers = state.all_are_peers() ? singles : make_groups(state.peers().lowest_peer_of, state.rank());

  const std::size_t bytes = Agreement::capacity(state.size());
  cargo_in = Buffer::pinned(state.platform().gpu, bytes);
  cargo_out = Buffer::pinned(state.platform().gpu, bytes);
  cargo_scratch = Buffer::on_host(bytes);
}

}  // namespace Irida::Impl
