#pragma once

// The ways in which a parallel_reduce runs: in Irida_ReduceKernel.hpp, or by Kokkos to the host,
// and from there as a collective on host values, which may be left to the progress thread.

#include <impl/dense/scalars/Irida_HostValues.hpp>
#include <impl/dense/scalars/Irida_Iterations.hpp>
#include <impl/dense/scalars/Irida_ReduceKernel.hpp>
#include <impl/dense/scalars/Irida_ThroughHost.hpp>
#include <impl/runtime/Irida_Instance.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string>

namespace Irida::Impl {

/// Whether a ReduceKernel can exchange values of this size. It is the same on all ranks.
bool fits_reduce_kernel(ContextState& state, std::size_t value_bytes);

struct ReduceLaunch {
  std::int64_t iterations;
  std::size_t value_bytes;
  FunctionRef<void(int teams, const ReduceSite&)> launch;
  /// If this is not empty, the call waits for the values, and passes them to it.
  FunctionRef<void(const std::byte*)> take_values;
};

void run_reduce_kernel(ContextState& state, const Instance& instance, const ValueCall& call,
                       const ReduceLaunch& kernel);

/// Whether the progress thread can exchange a GPU's values of this size.
bool can_defer_values(const ContextState& state, std::size_t value_bytes);

/// The addresses are in pinned memory.
struct DeferredReduce {
  std::size_t value_bytes;
  FunctionRef<void(std::byte* values)> reduce_locally;
  std::function<void(const std::byte* of_all_ranks, std::byte* values)> join;  ///< on the host
  FunctionRef<void(const std::byte* values)> write_results;
};

void run_deferred_reduce(ContextState& state, const Instance& instance, const ValueCall& call,
                         const DeferredReduce& steps);

inline constexpr const char* result_lacks_memory =
    "a result has no memory; its View was default-constructed or moved from";

template <class Results>
ValueCall call_of(const Results& results) {
  using Named = typename Results::Named;
  return {.function = ValueFunction::ParallelReduce,
          .types = Results::types,
          .type = name_of_type<typename Named::value_type>,
          .operation = name_of_type<typename Named::owner_type>,
          .problem = results.all_have_memory() ? nullptr : result_lacks_memory};
}

template <class Policy, class Functor, class Results>
void reduce_in_one_kernel(const std::string& label, ContextState& state, const Policy& policy,
                          const Functor& functor, const Results& results) {
  using Values = typename Results::Values;
  const typename Policy::execution_space& exec = policy.space();
  const Instance instance = instance_of(exec);
  auto iterations = [&] {
    if constexpr (IsRangePolicy<Policy>) {
      return RangeIterations<Policy, Functor>(policy, functor);
    } else if constexpr (IsMDRangePolicy<Policy>) {
      return MDRangeIterations<Policy, Functor>(policy, functor);
    } else {
      return FinishedIterations{};
    }
  }();
  using Iterations = decltype(iterations);
  const auto launch = [&](int teams, const ReduceSite& site) {
    if constexpr (std::is_same_v<Iterations, FinishedIterations>) {
      results.template reduce_locally<typename Policy::execution_space::memory_space>(
          label, policy, functor, *reinterpret_cast<Values*>(site.team_values));
      iterations.local_values = site.team_values;
    }
    launch_on_gpu<ReduceSite::team_size, 0>(
        instance, label, teams, ReduceKernel<Iterations, Results>{site, results, iterations});
  };
  const auto take_values = [&](const std::byte* bytes) {
    results.for_each_on_host(
        [](const auto& result, const auto& value) {
          if (result.is_written_by_host) *result.target = value;
        },
        *reinterpret_cast<const Values*>(bytes));
  };
  ReduceLaunch kernel{iterations.count, sizeof(Values), launch, {}};
  if (results.any_is_written_by_host()) kernel.take_values = take_values;
  run_reduce_kernel(state, instance, call_of(results), kernel);
}

template <class Policy, class Functor, class Results>
void reduce_through_host(const std::string& label, ContextState& state, const Policy& policy,
                         const Functor& functor, const Results& results) {
  const ValueCall call = call_of(results);
  using Values = typename Results::Values;
  Values values{};
  Values theirs{};
  // A call that is made again is known by these bytes, which include the gaps between the values.
  std::memset(static_cast<void*>(&values), 0, sizeof values);

  if (call.problem == nullptr)
    results.template reduce_locally<Kokkos::HostSpace>(label, with_sure_threads(policy), functor,
                                                       values);
  wait_for(policy.space());
  join_over_ranks(state, call, std::span<Values, 1>(&values, 1), std::span<Values, 1>(&theirs, 1),
                  [&] { results.join(values, theirs); });
  results.finish(values);
  results.for_each_on_host(
      [&]<class Each>(const Each& result, const auto& value) {
        if (result.is_written_by_host) {
          *result.target = value;
        } else {
          write_from_host<typename Each::memory_space>(policy.space(), result.target, &value);
        }
      },
      values);
}

template <class Results>
struct WriteResultsKernel {
  Results results;
  const typename Results::Values* values;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Member& /*team*/) const {
    results.write_in_kernel(*values);
  }
};

template <class Policy, class Functor, class Results>
void reduce_through_progress_thread(const std::string& label, ContextState& state,
                                    const Policy& policy, const Functor& functor,
                                    const Results& results) {
  using Values = typename Results::Values;
  const Instance instance = instance_of(policy.space());
  const auto reduce_locally = [&](std::byte* values) {
    results.template reduce_locally<typename Policy::execution_space::memory_space>(
        label, policy, functor, *reinterpret_cast<Values*>(values));
  };
  const auto join = [results, ranks = state.size()](const std::byte* of_all, std::byte* values) {
    const auto* all = reinterpret_cast<const Values*>(of_all);
    Values& joined = *::new (values) Values(all[0]);
    for (int rank = 1; rank < ranks; ++rank) results.join(joined, all[rank]);
    results.finish(joined);
  };
  const auto write_results = [&](const std::byte* values) {
    launch_on_gpu<ReduceSite::team_size, 0>(
        instance, label, 1,
        WriteResultsKernel<Results>{results, reinterpret_cast<const Values*>(values)}, 1);
  };
  run_deferred_reduce(state, instance, call_of(results),
                      {sizeof(Values), reduce_locally, join, write_results});
}

template <class Policy, class Functor, class Results>
void reduce_over_ranks(const std::string& label, ContextState& state, const Policy& policy,
                       const Functor& functor, const Results& results) {
  constexpr std::size_t bytes = sizeof(typename Results::Values);
  if constexpr (ExecutionBackend<typename Policy::execution_space>::is_gpu &&
                bytes <= ReduceSite::max_value_bytes) {
    if (fits_reduce_kernel(state, bytes))
      return reduce_in_one_kernel(label, state, policy, functor, results);
    if (!results.any_is_written_by_host() && can_defer_values(state, bytes))
      return reduce_through_progress_thread(label, state, policy, functor, results);
  }
  reduce_through_host(label, state, policy, functor, results);
}

}  // namespace Irida::Impl
