#include <impl/dense/Irida_Dispatch.hpp>

#include <impl/dense/Irida_Call.hpp>
#include <impl/dense/Irida_Validation.hpp>
#include <impl/dense/pipeline/Irida_Pipeline.hpp>
#include <impl/util/Irida_Text.hpp>

#include <limits>

namespace Irida::Impl {

void run_collective(ContextState& state, const Instance& instance, const CallRequest& request,
                    const CallNames& names, const StepRef& step, const CombinerRef& combiner) {
  Call call(state, instance, request, names);
  if (!state.all_are_peers()) return run_through_mpi(call, step, combiner);
  CallPlan& plan = call.plan();
  plan_boxes(plan, request.config, call.runtime().workspace,
             !instance.is_gpu && single_copy_may_work(state, plan.count * plan.element_bytes));
  call.run(call.runtime().workspace, plan, step);
}

void run_movement(ContextState& state, const Instance& instance, const CallRequest& request,
                  const CallNames& names) {
  run_collective(state, instance, request, names, move_step(instance.is_gpu), {});
}

void run_barrier(ContextState& state, const Instance& instance, const CollectiveConfig& config) {
  const StridedArray<max_view_rank> nothing = flat_array<max_view_rank>(nullptr, 1, 0);
  run_movement(state, instance,
               {.collective = Collective::Barrier, .out = nothing, .in = nothing, .config = config},
               {});
}

CollectiveConfig choose_config(ContextState& state, Collective collective, std::size_t block_bytes,
                               const CollectiveConfig& config) {
  if (!is_in_table(collective))
    reject("Irida::choose_config: there is no collective ", static_cast<int>(collective));
  CallRequest request{};
  request.config = config;
  if (const Problem problem = check_config(collective, config); problem != Problem::None) {
    reject("Irida::choose_config for ", to_string(collective), ": ",
           explain({problem}, request, {}, state.size()));
  }
  const std::size_t largest =
      std::numeric_limits<std::int64_t>::max() / 4 / static_cast<std::size_t>(state.size());
  const Schedule schedule =
      make_schedule(RuntimeState::of(state).workspace, collective, config,
                    static_cast<std::int64_t>(std::min(block_bytes, largest)), 1, 1);
  CollectiveConfig chosen = config;
  chosen.algorithm = schedule.algorithm;
  chosen.teams = teams_for(state.peers().resident_teams, schedule.channels, config);
  chosen.tile_bytes = static_cast<std::size_t>(schedule.tile);
  return chosen;
}

}  // namespace Irida::Impl
