#pragma once

// The two ways in which a parallel_reduce runs: in Irida_ReduceKernel.hpp, or by Kokkos to the
// host, and from there as a collective on host values.

#include <impl/dense/scalars/Irida_HostValues.hpp>
#include <impl/dense/scalars/Irida_Iterations.hpp>
#include <impl/dense/scalars/Irida_ReduceKernel.hpp>
#include <impl/runtime/Irida_Instance.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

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

/// Kokkos does not wait for a reduction into a View, even one in host memory.
template <class Exec>
void wait_for(const Exec& exec) {
  if constexpr (!ExecutionBackend<Exec>::is_synchronous) exec.fence("Irida::parallel_reduce");
}

/// Copies `count` values from the host to `target`, which is in `Space`, and waits for that.
template <class Space, class Exec, class T>
void write_from_host(const Exec& exec, T* target, const T* values, std::size_t count = 1) {
  if constexpr (Kokkos::SpaceAccessibility<Kokkos::HostSpace, Space>::accessible) {
    std::copy_n(values, count, target);
  } else {
    using Unmanaged = Kokkos::MemoryTraits<Kokkos::Unmanaged>;
    Kokkos::deep_copy(exec, Kokkos::View<T*, Space, Unmanaged>(target, count),
                      Kokkos::View<const T*, Kokkos::HostSpace, Unmanaged>(values, count));
    wait_for(exec);
  }
}

/// Kokkos's reductions drop iterations if OpenMP starts fewer threads than Kokkos has counted.
/// Where it may, this returns the policy on an instance of one thread, and otherwise unchanged.
template <class Policy>
Policy with_sure_threads(const Policy& policy) {
  using Exec = typename Policy::execution_space;
  if constexpr (is_openmp<Exec>) {
    if (openmp_gives_all_threads(policy.space().concurrency())) return policy;
    const Exec one_thread(1);
    if constexpr (IsRangePolicy<Policy>) {
      return Policy(one_thread, policy.begin(), policy.end());
    } else if constexpr (IsMDRangePolicy<Policy>) {
      return Policy(one_thread, policy.m_lower, policy.m_upper);
    } else {
      Policy teams(one_thread, policy.league_size(), 1);
      for (const int level : {0, 1}) {
        const std::size_t for_team = policy.scratch_size(level, 0);
        teams.set_scratch_size(level, Kokkos::PerTeam(for_team),
                               Kokkos::PerThread(policy.scratch_size(level, 1) - for_team));
      }
      return teams;
    }
  } else {
    return policy;
  }
}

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
  typename Results::Values values{};
  typename Results::Values theirs{};
  if (call.problem == nullptr)
    results.template reduce_locally<Kokkos::HostSpace>(label, with_sure_threads(policy), functor,
                                                       values);
  wait_for(policy.space());
  share_values(state, call, bytes_of_value(values), [&](const std::byte* all) {
    read_value(values, all, 0);
    for (int rank = 1; rank < state.size(); ++rank) {
      read_value(theirs, all, rank);
      results.join(values, theirs);
    }
  });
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

template <class Policy, class Functor, class Results>
void reduce_over_ranks(const std::string& label, ContextState& state, const Policy& policy,
                       const Functor& functor, const Results& results) {
  constexpr std::size_t bytes = sizeof(typename Results::Values);
  if constexpr (ExecutionBackend<typename Policy::execution_space>::is_gpu &&
                bytes <= ReduceSite::max_value_bytes) {
    if (fits_reduce_kernel(state, bytes))
      return reduce_in_one_kernel(label, state, policy, functor, results);
  }
  reduce_through_host(label, state, policy, functor, results);
}

/// A functor whose value is an array of value_count elements.
template <class Functor>
concept ReducesArray = std::is_unbounded_array_v<typename Functor::value_type>;

/// Hides a functor's final(), which must wait until the ranks' values have been joined.
template <class Functor>
struct WithoutFinal : Functor {
  KOKKOS_FUNCTION void final(std::remove_extent_t<typename Functor::value_type>*) const {}
};

/// `result` is a pointer, an array, or a View of rank 1 without gaps.
template <class Policy, class Functor, class Argument>
void reduce_array_over_ranks(const std::string& label, ContextState& state, const Policy& policy,
                             const Functor& functor, Argument& result) {
  using T = std::remove_extent_t<typename Functor::value_type>;
  using Tag = typename Policy::work_tag;
  using HostView = Kokkos::View<T*, Kokkos::HostSpace, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
  const auto count = static_cast<std::size_t>(functor.value_count);
  const auto target = [&] {
    if constexpr (Kokkos::is_view_v<std::remove_const_t<Argument>>) {
      return result;
    } else {
      return HostView(&result[0], count);
    }
  }();
  const bool fits = target.size() == count && target.span_is_contiguous();
  const ValueCall call{
      .function = ValueFunction::ParallelReduce,
      .types =
          hash_combine(type_hash<T>, count, HasJoin<Functor, Tag, T*> ? type_hash<Functor> : 0),
      .type = name_of_type<T*>,
      .problem = fits ? nullptr : "the result must have value_count elements, without gaps"};

  std::vector<T> both(2 * count);
  T* values = both.data();
  T* theirs = values + count;
  if (fits)
    Kokkos::parallel_reduce(label, with_sure_threads(policy), WithoutFinal<Functor>{functor},
                            HostView(values, count));
  wait_for(policy.space());
  const Joiner<const Functor&, Tag> joiner{functor};
  const std::span bytes = std::as_writable_bytes(std::span(both));
  const std::size_t each = count * sizeof(T);
  share_values(state, call, bytes.first(each), [&](const std::byte* all) {
    std::copy_n(all, each, bytes.begin());
    for (int rank = 1; rank < state.size(); ++rank) {
      std::copy_n(all + rank * each, each, bytes.begin() + each);
      if constexpr (HasJoin<Functor, Tag, T*>) {
        joiner.join(values, theirs);
      } else {
        for (std::size_t i = 0; i < count; ++i) values[i] += theirs[i];
      }
    }
  });
  joiner.finish(values);
  write_from_host<typename decltype(target)::memory_space>(policy.space(), target.data(), values,
                                                           count);
}

}  // namespace Irida::Impl
