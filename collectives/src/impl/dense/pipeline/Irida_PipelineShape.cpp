#include <impl/dense/pipeline/Irida_PipelineShape.hpp>

#include <impl/dense/pipeline/Irida_PipelineMemory.hpp>
#include <impl/internode/Irida_Patterns.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <bit>

namespace Irida::Impl {
namespace {

LeaderScheme choose_scheme(const CallPlan& plan, int groups, std::int64_t buffer_bytes) {
  const LeaderScheme preferred = plan.traits.leader_scheme;
  const std::int64_t bytes = plan.count * plan.element_bytes;
  if (preferred == LeaderScheme::BroadcastInShares && (groups <= 2 || bytes <= mpi_broadcast_bytes))
    return LeaderScheme::Broadcast;
  if (preferred != LeaderScheme::ReduceInShares) return preferred;
  // Between two groups, shares save no bytes. They only halve the work of combining.
  const bool is_short = bytes <= std::min(mpi_gather_bytes, buffer_bytes) / groups ||
                        (groups == 2 && (plan.traits.to_root || bytes <= mpi_two_group_bytes));
  return is_short ? LeaderScheme::Reduce : preferred;
}

}  // namespace

PipelineShape::PipelineShape(Call& call, const CombinerRef& combiner, bool all_zero_copy,
                             int partners)
    : groups(choose_groups(call)),
      element_bytes(call.plan().element_bytes),
      is_split(call.plan().traits.is_split()),
      avoids_host(Impl::avoids_host(call, combiner)),
      is_fused(call.names().producer || call.names().consumer) {
  const CallPlan& plan = call.plan();
  const PipelineMemory& memory = call.state().extension<PipelineMemory>();
  const std::int64_t count = groups.count();
  scheme = choose_scheme(plan, groups.count(), memory.buffer_bytes);

  // A buffer of `room` bytes is divided into `parts`: a block's tile each, or a group's share each.
  std::int64_t room = memory.buffer_bytes;
  std::int64_t parts = 1;
  if (is_split) parts = plan.traits.uneven ? std::max(partners, 1) : count * groups.largest;
  if (plan.traits.reduces) {
    const std::int64_t share = call.state().platform().tuning().mpi_reduce_bytes;
    // Short tiles stay in the cache, but only those in flight travel while a GEMM multiplies.
    if (!is_fused) room = std::min(room, count * std::max(share, element_bytes));
    parts = std::max(parts, count);
  } else if (all_zero_copy && groups.largest == 1 && !is_fused &&
             plan.count * element_bytes > std::max(mpi_direct_bytes, mpi_host_message_bytes)) {
    // No buffer is used, so a message may have 1 GiB.
    tile_length = std::max<std::int64_t>((1 << 30) / element_bytes, 1);
    relays = false;
    return;
  }
  tile_length = room / parts / element_bytes;
  if (tile_length == 0)
    reject(call.function(), ": ", parts, " elements of ", element_bytes,
           " bytes do not fit in the ", format_bytes(room), " that go through MPI at a time");
  // Where the groups divide a tile among them, that was the length of one group's share.
  if (scheme == LeaderScheme::ReduceInShares) tile_length *= count;

  const std::int64_t part = part_bytes(std::min(tile_length, plan.count));
  const bool is_sparse =
      partners < count && std::cmp_less_equal(partners, 2 * std::bit_width<std::uint64_t>(count));
  relays = Patterns::are_short(groups.count(), part) && !avoids_host &&
           scheme != LeaderScheme::Broadcast && !is_sparse &&
           count * part <= memory.max_relayed_bytes();
}

}  // namespace Irida::Impl
