// One call of a Redistribution, on the host: checks, kernels and MPI messages.

#include <Irida_Redistribution.hpp>

#include <impl/neighbour/pipes/Irida_PipeLaunch.hpp>
#include <impl/neighbour/pipes/Irida_RedistributionPlan.hpp>
#include <impl/util/Irida_Text.hpp>

namespace Irida::Impl {
namespace {

BoxArray box_array_of(const FieldView& field) {
  BoxArray array{field.array.data, {}};
  std::copy_n(&field.array.stride[0], field.array.rank(), &array.stride[0]);
  return array;
}

/// Moves one field. Among peers, that is one kernel.
void move_field(const OperationScope& scope, const RedistributionPlan& plan,
                const BoxSchedule& schedule, CallId call, const FieldView& target,
                const FieldView& source) {
  const bool for_gpu = scope.instance().is_gpu;
  const std::int64_t element_bytes = target.array.element_bytes;
  BoxJob job{};
  job.workspace = scope.runtime().among_peers;
  job.call_id = call;
  job.transfers = schedule.transfers.data(for_gpu);
  job.element_bytes = static_cast<int>(element_bytes);
  job.target_is_symmetric = contains(plan.state().heap_region(), target.array.data,
                                     static_cast<std::size_t>(target.array.span_bytes()));
  job.source = box_array_of(source);
  job.target = box_array_of(target);

  const Table<BoxStream> none;
  const auto launch = [&](const Table<BoxStream>& receives, const Table<BoxStream>& sends,
                          const Table<BoxStream>& local) {
    std::int64_t teams = std::max(receives.size(), sends.size());
    for (const Stream& stream : local.on_host) teams += stream.tiles;
    if (teams == 0) return;
    int role = 0;
    for (const Table<BoxStream>* table : {&receives, &sends, &local}) {
      job.stream_tables[role] = table->data(for_gpu);
      job.stream_counts[role++] = table->size();
    }
    launch_pipes(scope, job, teams, schedule.elements * element_bytes);
  };

  if (!schedule.routes.empty()) {
    launch(none, none, schedule.packs);
    plan.messages().start(scope, call, schedule.routes, [&](std::size_t message) {
      return std::int64_t{sizeof(Signal)} + schedule.outgoing_elements[message] * element_bytes;
    });
  }
  launch(schedule.receives, schedule.sends, schedule.own);
  if (!schedule.routes.empty()) {
    plan.messages().finish(scope);
    launch(none, none, schedule.unpacks);
  }
}

}  // namespace

std::shared_ptr<RedistributionPlan> plan_redistribution(ContextState& state, const BoxFields& want,
                                                        const BoxFields& have) {
  return NeighbourPlan::create<RedistributionPlan>(
      state, "Irida::Redistribution",
      [&](PlanSetup& setup) { return std::make_shared<RedistributionPlan>(setup, want, have); });
}

void redistribute(RedistributionPlan* plan, const Instance& instance, Direction direction,
                  std::span<FieldView> target, std::span<FieldView> source) {
  if (plan == nullptr) reject("Irida: a Redistribution without a plan was used");
  static const std::string forward = "Irida::Redistribution::forward",
                           backward = "Irida::Redistribution::backward";
  const std::string& function = direction == Direction::Forward ? forward : backward;
  const BoxSchedule& schedule = plan->schedule(direction);
  OperationScope scope(plan->state(), instance, function, &plan->calls());
  scope.validate([&] {
    plan->check_call(direction, target, source);
    if (!target.empty() && schedule.elements * target[0].array.element_bytes > calling_thread_bytes)
      instance.require_outside_kernel();
  });
  const CallId call =
      scope.begin(hash_combine(hash_of(target, plan->axes()), direction, plan->number()), [&] {
        std::uint64_t hash = 0;
        for (const FieldView& field : source)
          hash = hash_combine(hash, scope.hash_contents(field.array));
        return hash;
      });
  scope.calls().post_description(call, [&](std::string& description) {
    description += std::string_view(function).substr(std::size("Irida::") - 1);
    describe(description, target, plan->axes());
  });
  scope.run_in_step(call, [&] {
    scope.before_launches();
    for (std::size_t f = 0; f < target.size(); ++f)
      move_field(scope, *plan, schedule, call, target[f], source[f]);
    scope.after_launches();
  });
}

}  // namespace Irida::Impl
