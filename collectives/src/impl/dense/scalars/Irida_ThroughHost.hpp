#pragma once

// The steps of a parallel_reduce in which Kokkos reduces to the host, and the hosts then exchange
// their values.

#include <impl/dense/scalars/Irida_HostValues.hpp>
#include <impl/dense/scalars/Irida_Iterations.hpp>
#include <impl/runtime/Irida_Instance.hpp>

#include <Kokkos_Core.hpp>

#include <algorithm>
#include <cstddef>
#include <span>

namespace Irida::Impl {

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

/// Replaces this rank's `values` with those of all ranks, joined in rank order. It calls join() for
/// each rank after the first, with that rank's values in `theirs`.
template <class T, std::size_t Count, class Join>
void join_over_ranks(ContextState& state, const ValueCall& call, std::span<T, Count> values,
                     std::span<T, Count> theirs, const Join& join) {
  const std::size_t bytes = values.size_bytes();
  share_values(state, call, std::as_bytes(values), [&](const std::byte* all) {
    std::copy_n(all, bytes, std::as_writable_bytes(values).begin());
    for (int rank = 1; rank < state.size(); ++rank) {
      std::copy_n(all + rank * bytes, bytes, std::as_writable_bytes(theirs).begin());
      join();
    }
  });
}

}  // namespace Irida::Impl
