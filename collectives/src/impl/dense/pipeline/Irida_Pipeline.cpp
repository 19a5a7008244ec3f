#include <impl/dense/pipeline/Irida_Pipeline.hpp>

#include <impl/dense/pipeline/Irida_LeaderExchange.hpp>
#include <impl/dense/pipeline/Irida_Packing.hpp>
#include <impl/dense/pipeline/Irida_ShortCall.hpp>
#include <impl/internode/Irida_CollectiveTask.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

void run_tiles_through_mpi(Call& call, const PipelineShape& shape, const StepRef& step,
                           const CombinerRef& combiner, const HostUnevenPlan* uneven) {
  const CallPlan& plan = call.plan();
  const PipelineTiles tiles(call, uneven, shape);
  const LeaderExchange leaders(call, shape, tiles, combiner);

  const std::int64_t length = shape.tile_length;
  const std::int64_t count = divide_up(plan.count, length);
  const std::int64_t rails = shape.groups.rails;
  // Calls action(tile, whether this rank leads it), if there is a tile with the number `t`.
  const auto with_tile = [&](std::int64_t t, const auto& action) {
    if (t < 0 || t >= count) return;
    const std::int64_t elements = std::min(length, plan.count - t * length);
    const PipelineTile tile{t * length, elements, elements * plan.element_bytes,
                            static_cast<int>(t % rails),
                            static_cast<int>(t / rails % PipelineMemory::depth)};
    action(tile, tile.leader == shape.groups.index);
  };
  const auto run_all_tiles = [&] {
    call.before_launches();
    // A rank leads every rails-th tile. It starts one, and finishes the one before the last.
    const std::int64_t lag = (PipelineMemory::depth - 1) * rails;
    for (std::int64_t t = 0; t < count + lag; ++t) {
      with_tile(t, [&](const PipelineTile& tile, bool leads) {
        if (call.names().producer) call.names().producer(plan.order, tile.first + tile.length);
        tiles.collect_at_leader(tile, step);
        if (leads) leaders.start(tile, count == 1);
      });
      with_tile(t - lag, [&](const PipelineTile& tile, bool leads) {
        if (leads) leaders.finish(tile);
        tiles.distribute_from_leader(tile);
        if (call.names().consumer) call.names().consumer(tile.first + tile.length);
      });
    }
    call.defers() ? call.after_launches() : call.fence_and_check();
  };
  call.run_in_step(plan.call, [&] {
    try {
      run_all_tiles();
    } catch (...) {
      // The tiles' work refers to this call, so none may be left in the background.
      for (OrderedTask& task : call.state().extension<PipelineMemory>().tasks) task.recall();
      throw;
    }
  });
}

}  // namespace

void prepare_pipeline(Call& call) {
  call.validate([&] { call.state().extension<PipelineMemory>(); });
}

bool agree_through_mpi(Call& call, const Cargo& cargo) {
  CallPlan& plan = call.plan();
  const auto describe = [&](std::string& to) { call.describe(to); };
  Communicator& comm = call.state().communicator();
  if (!call.defers()) call.fence();
  // A rank that defers its messages lays them out before it hears from the others.
  if (call.state().defers_messages()) plan.order = default_order(call.state());
  if (call.names().consumer) plan.order = Order::LastFastest;

  if (call.state().defers_messages()) {
    if (call.defers() && !plan.traits.uneven) {
      call.run_in_step(plan.call, [&] {
        const auto task = CollectiveTask::make(call, plan.call, describe);
        call.before_launches();
        OrderedTask::run(call, task, plan.call);
        call.after_launches();
      });
    } else {
      comm.agree(plan.call.signature, call.function(), describe, Ballot{}, cargo);
    }
    return false;
  }

  const auto zero_copy_in = [&](Order order) {
    return (!plan.in.present || PipelineTiles::is_zero_copy(call, true, order)) &&
           (!plan.out.present || PipelineTiles::is_zero_copy(call, false, order));
  };
  // A bit stays set only if every rank has set it.
  constexpr std::uint64_t wants_first = 1, zero_copy_first = 2, zero_copy_last = 4;
  std::uint64_t bits = plan.order == Order::FirstFastest ? wants_first : 0;
  if (zero_copy_in(Order::FirstFastest)) bits |= zero_copy_first;
  if (zero_copy_in(Order::LastFastest)) bits |= zero_copy_last;
  bits = comm.agree(plan.call.signature, call.function(), describe, Ballot{bits}, cargo).bits;
  const bool first_fastest = (bits & wants_first) != 0;
  plan.order = first_fastest ? Order::FirstFastest : Order::LastFastest;
  return (bits & (first_fastest ? zero_copy_first : zero_copy_last)) != 0;
}

void run_pipeline(Call& call, const PipelineShape& shape, const StepRef& step,
                  const CombinerRef& combiner, const HostUnevenPlan* uneven) {
  if (!HeldException::is_needed(call))
    return run_tiles_through_mpi(call, shape, step, combiner, uneven);

  HeldException held;
  const auto run_step = [&](TeamChannel<SingleThread>& channel, const Tile<CallPlan>& tile) {
    held.run([&] { step.on_host(channel, tile); });  // a ReduceStep, which does not wait
    return true;
  };
  const auto combine = [&](Workers<false> workers, const GroupRows& rows) {
    held.run([&] { combiner.on_host(workers, rows); });
  };
  CombinerRef holding = combiner;
  holding.on_host = combine;
  run_tiles_through_mpi(call, shape, {run_step, step.on_gpu}, holding, uneven);
  held.throw_on_all_ranks(call);
}

void run_through_mpi(Call& call, const StepRef& step, const CombinerRef& combiner) {
  if (is_short_call(call, combiner)) {
    call.validate([&] { call.state().extension<Network>(); });
    if (call.names().producer) {
      call.run_in_step(call.plan().call, [&] {
        call.before_launches();
        call.names().producer(default_order(call.state()), call.plan().count);
      });
    }
    return run_short_call(call, combiner);
  }
  prepare_pipeline(call);
  const bool all_zero_copy = agree_through_mpi(call);
  run_pipeline(call, PipelineShape(call, combiner, all_zero_copy, call.state().size()), step,
               combiner);
}

}  // namespace Irida::Impl
