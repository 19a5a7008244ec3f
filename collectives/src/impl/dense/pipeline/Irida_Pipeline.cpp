#include <impl/dense/pipeline/Irida_Pipeline.hpp>

#include <impl/dense/pipeline/Irida_LeaderExchange.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <exception>
#include <mutex>

namespace Irida::Impl {
namespace {

const Groups& choose_groups(Call& call, const Network& network) {
  // Larger elements might not fit in the staging buffers of the peers' channels.
  constexpr std::int64_t largest_element = 64;
  const CallPlan& plan = call.plan();
  if (!plan.traits.pools_peers || network.peers.largest == 1 ||
      plan.element_bytes > largest_element)
    return network.singles;
  // Reducing in two steps would round partial results that are wider than an element. It also
  // changes the order of the operands, unless each group is a run of consecutive ranks.
  const bool rounds = call.request().accumulator_bytes != plan.element_bytes;
  const bool reorders = !call.request().commutes && !network.peers.in_rank_order;
  return plan.traits.reduces && (rounds || reorders) ? network.singles : network.peers;
}

/// How many elements of each block make a tile.
std::int64_t tile_length(Call& call, const Network& network, const Groups& groups,
                         bool all_zero_copy) {
  const CallPlan& plan = call.plan();
  const std::int64_t count = groups.count();
  // A buffer of `room` bytes is divided into `parts`: a block's tile each, or a group's share each.
  std::int64_t room = network.buffer_bytes;
  std::int64_t parts = plan.traits.is_split() ? count * groups.largest : 1;
  if (plan.traits.reduces) {
    const std::int64_t share = call.state().platform().tuning().mpi_reduce_bytes;
    room = std::min(room, count * std::max(share, plan.element_bytes));
    parts = std::max(parts, count);
  } else if (all_zero_copy && groups.largest == 1) {
    room = parts << 30;  // no buffer is used, so a message may have 1 GiB
  }
  const std::int64_t length = room / parts / plan.element_bytes;
  if (length == 0)
    reject(call.function(), ": ", parts, " elements of ", plan.element_bytes,
           " bytes do not fit in the ", format_bytes(room), " that go through MPI at a time");
  // Where the groups divide a tile among them, that was the length of one group's share.
  const bool has_shares = plan.traits.reduces && plan.traits.leader_scheme != LeaderScheme::Reduce;
  return has_shares ? length * count : length;
}

/// Holds back what the user's operation throws. The tiles must go on, since MPI cannot take back
/// the messages that are under way.
class HeldException {
 public:
  template <class Action>
  void run(const Action& action) {
    try {
      action();
    } catch (...) {
      const std::scoped_lock lock(m_mutex);
      if (!m_error) m_error = std::current_exception();
    }
  }

  /// Collective. Throws the exception on the ranks that have one, and Error on the others.
  void throw_on_all_ranks(const Call& call) const {
    constexpr std::uint64_t none_thrown = 1;
    Communicator& comm = call.state().communicator();
    const auto describe = [](std::string& to) { to += "the end of a reduction"; };
    if (comm.agree(1, call.function(), describe, m_error ? 0 : none_thrown) == none_thrown) return;
    const int rank = comm.lowest_rank_with(m_error != nullptr, call.function());
    if (m_error) std::rethrow_exception(m_error);
    throw Error(
        text(call.function(), " on rank ", rank, ": the reduction operation threw an exception"));
  }

 private:
  std::mutex m_mutex;
  std::exception_ptr m_error;
};

void run_tiles_through_mpi(Call& call, bool all_zero_copy, const StepRef& step,
                           const CombinerRef& combiner, const HostUnevenPlan* uneven) {
  const CallPlan& plan = call.plan();
  const std::shared_ptr<Network>& network = Network::of(call.state(), call.function());
  const Groups& groups = choose_groups(call, *network);
  const PipelineTiles tiles(call, uneven, *network, groups);
  const LeaderExchange leaders(call, *network, groups, tiles, combiner);

  const std::int64_t length = tile_length(call, *network, groups, all_zero_copy);
  const std::int64_t count = divide_up(plan.count, length);
  const std::int64_t rails = groups.rails;
  // Calls action(tile, whether this rank leads it), if there is a tile with the number `t`.
  const auto with_tile = [&](std::int64_t t, const auto& action) {
    if (t < 0 || t >= count) return;
    const std::int64_t elements = std::min(length, plan.count - t * length);
    const PipelineTile tile{t * length, elements, elements * plan.element_bytes,
                            static_cast<int>(t % rails),
                            static_cast<int>(t / rails % Network::depth)};
    action(tile, tile.leader == groups.index);
  };
  const auto run_all_tiles = [&] {
    call.before_launches();
    // A rank leads every rails-th tile. It starts one, advances the one before that, and finishes
    // the one before that.
    for (std::int64_t t = 0; t < count + 2 * rails; ++t) {
      with_tile(t, [&](const PipelineTile& tile, bool leads) {
        tiles.collect_at_leader(tile, step);
        if (leads) leaders.start(tile);
      });
      with_tile(t - rails, [&](const PipelineTile& tile, bool leads) {
        if (leads) leaders.advance(tile);
      });
      with_tile(t - 2 * rails, [&](const PipelineTile& tile, bool leads) {
        if (leads) leaders.wait(tile);
        tiles.distribute_from_leader(tile);
      });
    }
    call.fence_and_check();
  };
  try {
    call.run_in_step(plan.call, run_all_tiles);
  } catch (...) {
    never_free(network);  // MPI may still be using its buffers and its communicator
    call.state().communicator().connection().keep_handle();
    throw;
  }
}

}  // namespace

bool agree_through_mpi(Call& call) {
  call.fence();
  CallPlan& plan = call.plan();
  const auto zero_copy_in = [&](Order order) {
    return (!plan.in.present || PipelineTiles::is_zero_copy(call, true, order)) &&
           (!plan.out.present || PipelineTiles::is_zero_copy(call, false, order));
  };
  // A bit stays set only if every rank has set it.
  constexpr std::uint64_t wants_first = 1, zero_copy_first = 2, zero_copy_last = 4;
  std::uint64_t bits = plan.order == Order::FirstFastest ? wants_first : 0;
  if (zero_copy_in(Order::FirstFastest)) bits |= zero_copy_first;
  if (zero_copy_in(Order::LastFastest)) bits |= zero_copy_last;
  const auto describe = [&](std::string& to) { call.describe(to); };
  bits = call.state().communicator().agree(plan.call.signature, call.function(), describe, bits);
  const bool first_fastest = (bits & wants_first) != 0;
  plan.order = first_fastest ? Order::FirstFastest : Order::LastFastest;
  Network::of(call.state(), call.function());  // now that all ranks are known to be here
  return (bits & (first_fastest ? zero_copy_first : zero_copy_last)) != 0;
}

void run_pipeline(Call& call, bool all_zero_copy, const StepRef& step, const CombinerRef& combiner,
                  const HostUnevenPlan* uneven) {
  if (!call.request().may_throw)
    return run_tiles_through_mpi(call, all_zero_copy, step, combiner, uneven);

  HeldException held;
  const auto run_step = [&](TeamChannel<SingleThread>& channel, const Tile<CallPlan>& tile) {
    held.run([&] { step.on_host(channel, tile); });  // a ReduceStep, which does not wait
    return true;
  };
  const auto combine = [&](Workers<false> workers, const GroupRows& rows) {
    held.run([&] { combiner.on_host(workers, rows); });
  };
  run_tiles_through_mpi(call, all_zero_copy, {run_step, step.on_gpu}, {combine, combiner.on_gpu},
                        uneven);
  held.throw_on_all_ranks(call);
}

}  // namespace Irida::Impl
