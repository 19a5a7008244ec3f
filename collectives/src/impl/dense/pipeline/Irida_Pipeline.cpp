#include <impl/dense/pipeline/Irida_Pipeline.hpp>

#include <impl/dense/pipeline/Irida_LeaderExchange.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

const Groups& choose_groups(Call& call, const Network& network) {
  // Larger elements might not fit in the peers' channels.
  constexpr std::int64_t largest_element = 64;
  const CallPlan& plan = call.plan();
  // Partial results that are wider than an element would be rounded between the steps.
  const bool keeps_bits =
      !plan.traits.reduces || (call.request().accumulator_bytes == plan.element_bytes &&
                               (call.request().commutes || network.peers.in_rank_order));
  const bool pools = plan.traits.pools_peers && keeps_bits && plan.element_bytes <= largest_element;
  return pools && network.peers.largest > 1 ? network.peers : network.alone;
}

std::int64_t tile_length(Call& call, const Network& network, const Groups& groups,
                         bool all_in_place) {
  const CallPlan& plan = call.plan();
  const CollectiveTraits traits = plan.traits;
  const std::int64_t count = groups.count();
  std::int64_t room = network.bytes;
  std::int64_t parts = traits.split_in || traits.split_out ? count * groups.largest : 1;
  if (traits.reduces) {
    const std::int64_t share = call.state().platform().tuning().mpi_reduce_bytes;
    room = std::min(room, count * std::max(share, plan.element_bytes));
    parts = std::max(parts, count);
  } else if (all_in_place && groups.largest == 1) {
    room = parts << 30;
  }
  const std::int64_t length = room / parts / plan.element_bytes;
  if (length == 0) {
    throw InvalidArgument(text(call.function(), ": ", parts, " elements of ", plan.element_bytes,
                               " bytes do not fit in the ", format_bytes(room),
                               " that go through MPI at a time"));
  }
  return traits.reduces && !traits.split_in ? length * count : length;
}

void run_pipeline(Call& call, bool all_in_place, const HostAllToAllVPlan* ragged,
                  const StepRef& step, const CombinerRef& combiner) {
  const CallPlan& plan = call.plan();
  const std::shared_ptr<Network>& network = Network::of(call.state(), call.function());
  const Groups& groups = choose_groups(call, *network);
  const PipelineTiles tiles(call, ragged, *network, groups);
  const LeaderExchange crossing(call, groups, tiles, combiner);

  const std::int64_t length = tile_length(call, *network, groups, all_in_place);
  const std::int64_t count = divide_up(plan.count, length);
  const std::int64_t rails = groups.rails;
  const auto take = [&](std::int64_t t, const auto& action) {
    if (t < 0 || t >= count) return;
    const std::int64_t elements = std::min(length, plan.count - t * length);
    const PipelineTile tile{t * length, elements, elements * plan.element_bytes,
                            static_cast<int>(t % rails),
                            static_cast<int>(t / rails % Network::depth)};
    action(tile, tile.leader == groups.index);
  };
  call.before_launches();
  try {
    for (std::int64_t t = 0; t < count + 2 * rails; ++t) {
      take(t, [&](const PipelineTile& tile, bool leads) {
        tiles.up(tile, step);
        if (leads) crossing.start(tile);
      });
      take(t - rails, [&](const PipelineTile& tile, bool leads) {
        if (leads) crossing.advance(tile);
      });
      take(t - 2 * rails, [&](const PipelineTile& tile, bool leads) {
        if (leads) crossing.await(tile);
        tiles.down(tile);
      });
    }
    call.fence_and_check();
  } catch (...) {
    never_free(network);
    throw;
  }
}

}  // namespace

bool agree_through_mpi(Call& call) {
  call.fence();
  CallPlan& plan = call.plan();
  constexpr std::uint64_t first_fastest = 1, in_place_so = 2, in_place_otherwise = 4;
  std::uint64_t bits =
      (plan.order == Order::FirstFastest ? first_fastest : 0) |
      (PipelineTiles::are_in_place(call, Order::FirstFastest) ? in_place_so : 0) |
      (PipelineTiles::are_in_place(call, Order::LastFastest) ? in_place_otherwise : 0);
  call.state().communicator().agree(plan.call.signature, bits, call.function(),
                                    [&](std::string& words) { call.describe(words); });
  plan.order = (bits & first_fastest) != 0 ? Order::FirstFastest : Order::LastFastest;
  Network::of(call.state(), call.function());
  return (bits & (plan.order == Order::FirstFastest ? in_place_so : in_place_otherwise)) != 0;
}

void run_through_mpi(Call& call, bool all_in_place, const StepRef& step,
                     const CombinerRef& combiner) {
  run_pipeline(call, all_in_place, nullptr, step, combiner);
}

void run_through_mpi(Call& call, bool all_in_place, const HostAllToAllVPlan& plan) {
  run_pipeline(call, all_in_place, &plan, {}, {});
}

}  // namespace Irida::Impl
