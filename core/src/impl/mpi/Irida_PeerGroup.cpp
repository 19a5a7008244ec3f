#include <impl/mpi/Irida_PeerGroup.hpp>

#include <impl/mpi/Irida_Environment.hpp>
#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_Text.hpp>

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <set>

namespace Irida::Impl {
namespace {

struct Placement {
  int rank;
  GpuInfo gpu;
  int cache;
};

/// The lowest CPU that shares the calling thread's level-3 cache; 0 if Linux does not say.
int cache_of_this_thread() {
  int lowest = 0;
  std::ifstream(
      text("/sys/devices/system/cpu/cpu", sched_getcpu(), "/cache/index3/shared_cpu_list")) >>
      lowest;
  return lowest;
}

/// What the peers compare, once they know each other.
struct Capabilities {
  int resident_teams;
  int xcds;
  bool has_atomics;
};

/// How many of the job's ranks run on `gpu`. Those in `node` are counted by their bus ids. Ranks
/// that belong only to other communicators cannot be asked, so their number is estimated.
int count_ranks_on(const GpuInfo& gpu, const std::vector<Placement>& node) {
  int counted = 0;
  std::set<decltype(gpu.bus_id)> gpus;
  for (const Placement& other : node) {
    gpus.insert(other.gpu.bus_id);
    if (other.gpu.bus_id == gpu.bus_id) ++counted;
  }
  // A launcher that hides GPUs from ranks has bound each rank to one, and the count shows how.
  const bool is_bound =
      std::ssize(gpus) > gpu.visible_devices || (gpu.visible_devices == 1 && counted == 1);
  const int launched = ranks_launched_on_node();
  if (is_bound || launched <= std::ssize(node)) return counted;
  // The unknown ranks see the same GPUs, and are taken to be spread evenly over them.
  return std::max(counted, divide_up(launched, gpu.visible_devices));
}

/// The teams that each of `ranks` may run on the GPU that they share. Kernels that wait for each
/// other must all be resident, so if the ranks claim more than all of it, each gets less.
int teams_on(const GpuInfo& gpu, int ranks) {
  const std::int64_t claimed_percent =
      std::max<std::int64_t>(100, std::int64_t{ranks} * gpu.share_percent);
  return std::max(1, static_cast<int>(std::int64_t{gpu.compute_units} * 100 / claimed_percent));
}

/// Whether atomics from this rank's GPU are atomic on the heap of a peer with the GPU `theirs`.
bool atomics_reach(const Platform& platform, const GpuInfo& mine, const GpuInfo& theirs) {
  if (platform.kind == HeapKind::Host || mine.bus_id == theirs.bus_id) return true;
  if (platform.kind == HeapKind::Pinned) return mine.host_atomics;
  return (mine.fabric != 0 && mine.fabric == theirs.fabric) || platform.gpu->has_atomics_on(theirs);
}

}  // namespace

PeerGroup::PeerGroup(Communicator& comm, const Platform& platform, const Settings& settings) {
  comm.fail_together(context_constructor, [&] {
    if (platform.gpu) gpu = platform.gpu->info();
  });
  node = comm.split(Communicator::same_node, comm.rank(), context_constructor);
  const int cache = cache_of_this_thread();
  const std::vector<Placement> placements =
      node->all_gather(Placement{comm.rank(), gpu, cache}, context_constructor);

  int group_size = node->size();
  if (settings.max_peers > 0) group_size = std::min(group_size, settings.max_peers);
  if (platform.gpu) group_size = std::min(group_size, max_gpu_peers);
  index = node->rank() % group_size;
  const int first = node->rank() - index;
  for (int i = first; i < std::min(first + group_size, node->size()); ++i) {
    const Placement& peer = placements[static_cast<std::size_t>(i)];
    ranks.push_back(peer.rank);
    share_a_cache = share_a_cache && peer.cache == cache;
    share_one_gpu = share_one_gpu && peer.gpu.bus_id == gpu.bus_id;
    has_atomics = has_atomics && atomics_reach(platform, gpu, peer.gpu);
  }

  const bool has_all_ranks = size() == comm.size();
  if (!has_all_ranks) lowest_peer_of = comm.all_gather(ranks.front(), context_constructor);

  resident_teams = platform.host_threads;
  if (platform.gpu) {
    has_atomics = settings.peer_atomics.value_or(has_atomics);
    ranks_on_gpu =
        settings.ranks_per_gpu > 0 ? settings.ranks_per_gpu : count_ranks_on(gpu, placements);
    resident_teams = teams_on(gpu, ranks_on_gpu);
    // This leaves room for the kernel that carries out other nodes' accesses.
    if (settings.progress_thread && !has_all_ranks)
      resident_teams = std::max(resident_teams - 1, 1);
  }
  max_channels = resident_teams;
  xcds = gpu.xcds;
  for (const Capabilities& peer : gather(Capabilities{resident_teams, gpu.xcds, has_atomics})) {
    max_channels = platform.gpu ? std::min(max_channels, peer.resident_teams)
                                : std::max(max_channels, peer.resident_teams);
    if (peer.xcds != gpu.xcds) xcds = 1;
    has_atomics = has_atomics && peer.has_atomics;
  }
}

}  // namespace Irida::Impl
