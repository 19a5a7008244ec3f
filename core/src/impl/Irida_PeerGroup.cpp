#include <impl/Irida_PeerGroup.hpp>

#include <Host/Irida_Runtime.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

struct Placement {
  int rank;
  GpuInfo gpu;
};

struct Ability {
  int resident_teams;
  int dies;
  bool has_atomics;
};

/// Kernels that wait for each other must all be resident, so ranks on one GPU divide it. Ranks of
/// other communicators cannot be asked, and are taken to be spread evenly over the visible GPUs.
int share_of_gpu(const GpuInfo& gpu, const std::vector<Placement>& node) {
  const auto counted = static_cast<int>(std::ranges::count_if(
      node, [&](const Placement& other) { return other.gpu.bus_id == gpu.bus_id; }));
  const int estimated = (ranks_launched_on_node() + gpu.visible_devices - 1) / gpu.visible_devices;
  const int claimed_percent = std::max(counted, estimated) * gpu.share_percent;
  return std::max(1, gpu.compute_units * 100 / std::max(100, claimed_percent));
}

bool atomics_reach(const Platform& platform, const GpuInfo& mine, const GpuInfo& theirs) {
  if (platform.kind == HeapKind::Host || mine.bus_id == theirs.bus_id) return true;
  return platform.kind == HeapKind::Pinned ? mine.host_atomics
                                           : platform.gpu->has_atomics_on(theirs);
}

}  // namespace

PeerGroup::PeerGroup(Communicator& comm, const Platform& platform, int max_peers) {
  constexpr const char* what = "Irida::Context";
  comm.fail_together(what, [&] {
    if (platform.gpu) gpu = platform.gpu->info();
  });
  node = comm.split_by_node(what);
  const std::vector<Placement> placements = node->all_gather(Placement{comm.rank(), gpu}, what);

  int most = max_peers > 0 ? std::min(max_peers, node->size()) : node->size();
  if (platform.gpu) most = std::min(most, max_gpu_peers);
  index = node->rank() % most;
  const int first = node->rank() - index;
  for (int i = first; i < std::min(first + most, node->size()); ++i) {
    const Placement& peer = placements[static_cast<std::size_t>(i)];
    ranks.push_back(peer.rank);
    share_one_gpu = share_one_gpu && peer.gpu.bus_id == gpu.bus_id;
    has_atomics = has_atomics && atomics_reach(platform, gpu, peer.gpu);
  }

  resident_teams = platform.gpu ? share_of_gpu(gpu, placements) : platform.host_threads;
  widest_league = resident_teams;
  dies = gpu.dies;
  for (const Ability& peer : gather(Ability{resident_teams, gpu.dies, has_atomics})) {
    widest_league = platform.gpu ? std::min(widest_league, peer.resident_teams)
                                 : std::max(widest_league, peer.resident_teams);
    if (peer.dies != gpu.dies) dies = 1;
    has_atomics = has_atomics && peer.has_atomics;
  }
}

}  // namespace Irida::Impl
