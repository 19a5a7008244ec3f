#include <impl/dense/scalars/Irida_ParallelReduce.hpp>

#include <impl/dense/scalars/Irida_ValueScope.hpp>
#include <impl/internode/Irida_CollectiveTask.hpp>
#include <impl/internode/Irida_Network.hpp>
#include <impl/internode/Irida_OrderedTask.hpp>

#include <algorithm>
#include <atomic>

namespace Irida::Impl {
namespace {

/// What a context's ReduceKernels share. They run one after the other.
struct ReduceMemory : ContextExtension {
  static constexpr std::size_t team_values_bytes = 256 << 10;
  static constexpr std::size_t flag_offset = ReduceSite::max_value_bytes;

  explicit ReduceMemory(const ContextState& state)
      : team_values(Buffer::on_gpu(state.platform().gpu, team_values_bytes)) {}

  /// Pinning is not allowed while a graph is captured, so it waits for a call with a host result.
  void prepare_host(const ContextState& state) {
    if (for_host.bytes != 0) return;
    for_host = Buffer::pinned(state.platform().gpu, flag_offset + sizeof(std::uint64_t));
    *flag(false) = 0;
  }
  std::uint64_t* flag(bool for_gpu) const {
    return reinterpret_cast<std::uint64_t*>(for_host.data(for_gpu) + flag_offset);
  }

  Buffer team_values;
  Buffer for_host;  ///< the values, and then the flag
};

/// A thread gets one iteration until the GPU is full. Far beyond that there are more teams again,
/// whose waves even out differences in their speed. A large value is dear to start and to join, so
/// there a thread gets more iterations.
int choose_teams(const ContextState& state, const ReduceLaunch& kernel) {
  const ReduceTuning& tuning = state.platform().tuning().reductions;
  const bool is_large = std::cmp_greater(kernel.value_bytes, tuning.small_value_bytes);
  const auto teams_with = [&](std::int64_t iterations_each) {
    return divide_up(kernel.iterations, iterations_each * ReduceSite::team_size);
  };
  const std::int64_t filling =
      std::int64_t{state.peers().resident_teams} * tuning.teams_per_compute_unit;
  const std::int64_t teams =
      is_large ? std::min(teams_with(tuning.large_value_iterations), filling)
               : std::max(std::min(teams_with(1), filling), teams_with(tuning.max_iterations));
  const std::size_t fitting = ReduceMemory::team_values_bytes / kernel.value_bytes;
  return static_cast<int>(
      std::clamp<std::int64_t>(teams, 1, std::min<std::size_t>(fitting, tuning.max_teams)));
}

/// Polling the flag is several microseconds faster than waiting for the stream. The kernel's own
/// waits are bounded, and it raises the flag even if they fail, unless the GPU itself has a fault.
void await_values(const ValueScope& scope, const ReduceMemory& memory) {
  constexpr std::uint64_t polls_per_query = 1024;
  constexpr int spins_per_poll = 256;
  const auto has_arrived = [&] {
    return std::atomic_ref(*memory.flag(false)).load(std::memory_order_acquire) ==
           scope.call().number;
  };
  GpuRuntime& gpu = *scope.state().platform().gpu;
  std::uint64_t polls = 0;
  idle_until([&] {
    for (int spin = 0; spin < spins_per_poll; ++spin) {
      if (has_arrived()) return true;
    }
    return ++polls % polls_per_query == 0 &&
           gpu.query_stream(scope.instance().stream) != WorkState::Running;
  });
  if (!has_arrived()) {
    scope.fence();
    throw Error(scope.function() + ": the kernel has ended without a result");
  }
  scope.state().throw_if_broken();
}

}  // namespace

bool fits_reduce_kernel(ContextState& state, std::size_t value_bytes) {
  const int shift = RuntimeState::of(state).workspace.packet_shift;
  static_assert(Workspace::max_packets * sizeof(std::uint64_t) <= ReduceSite::max_room_bytes,
                "what fits in the packets of all ranks must fit in a team's shared memory");
  return shift != 0 && value_bytes <= sizeof(std::uint64_t) << shift;
}

bool can_defer_values(const ContextState& state, std::size_t value_bytes) {
  return state.defers_collectives() && Agreement::fits({.bytes = value_bytes}, state.size());
}

void run_deferred_reduce(ContextState& state, const Instance& instance, const ValueCall& call,
                         const DeferredReduce& steps) {
  const ValueScope scope(state, instance, call, {});
  scope.run_in_step(scope.call(), [&] {
    const Network& network = state.extension<Network>();
    const auto task =
        CollectiveTask::make(scope, scope.call(), [&](std::string& to) { call.describe(to); },
                             {network.cargo_in.data(false), steps.value_bytes});
    task->use_cargo = [join = steps.join, values = network.cargo_out.data(false)](std::byte* all) {
      join(all, values);
    };
    scope.before_launches();
    steps.reduce_locally(network.cargo_in.data(true));
    OrderedTask::run(scope, task, scope.call());
    steps.write_results(network.cargo_out.data(true));
    scope.after_launches();
  });
}

void run_reduce_kernel(ContextState& state, const Instance& instance, const ValueCall& call,
                       const ReduceLaunch& kernel) {
  const bool waits = static_cast<bool>(kernel.take_values);
  ValueCall checked = call;
  if (waits && state.platform().gpu->is_capturing(instance.stream))
    checked.problem = "a graph cannot return a result to the host; pass a View in GPU memory";
  const ValueScope scope(state, instance, checked, {});
  scope.run_in_step(scope.call(), [&] {
    auto& memory = state.extension<ReduceMemory>();
    ReduceSite site{scope.call(), memory.team_values.data(true), nullptr, nullptr,
                    scope.runtime().workspace};
    if (waits) {
      memory.prepare_host(state);
      site.host_values = memory.for_host.data(true);
      site.host_flag = memory.flag(true);
    }
    scope.before_launches();
    kernel.launch(choose_teams(state, kernel), site);
    scope.after_launches();
    if (!waits) return;
    await_values(scope, memory);
    kernel.take_values(memory.for_host.data(false));
  });
}

}  // namespace Irida::Impl
