#pragma once

// How the threads of a team, or of a whole kernel, share the iterations of a loop.

#include <impl/backend/Irida_Backend.hpp>
#include <impl/util/Irida_Arithmetic.hpp>

#include <cstdint>

namespace Irida::Impl {

/// The calling thread's place among the `count` threads that share a loop.
///
/// - Workers<true> are interleaved, for a GPU: a thread takes items index, index + count, and so
///   on, so that the accesses of neighbouring threads coalesce.
/// - Workers<false> are for a CPU: a thread takes one run of consecutive items.
///
/// This is a template parameter, and not fixed by the back end, so that tests can run the GPU's
/// loops on a CPU.
template <bool Interleaved>
struct Workers {
  int index;
  int count;
};

/// A Kokkos team handle, as opposed to SingleThread.
template <class T>
concept TeamHandle = requires(const T& team) {
  team.league_rank();
  team.team_barrier();
};

/// Stands in for a team where one thread does the work.
struct SingleThread {
  KOKKOS_FORCEINLINE_FUNCTION void team_barrier() const {}
};

/// The calling thread among those of its team, vector lanes included.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION auto workers_of(const Team& team) {
  return Workers<Arch::on_device>{Arch::thread_index(team), Arch::thread_count(team)};
}

KOKKOS_FORCEINLINE_FUNCTION auto workers_of(const SingleThread&) {
  return Workers<Arch::on_device>{0, 1};
}

/// The calling thread among those of all teams of a GPU's kernel.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION Workers<true> all_workers_of(const Team& team) {
  const auto in_team = workers_of(team);
  return {team.league_rank() * in_team.count + in_team.index, team.league_size() * in_team.count};
}

/// A team barrier that also waits for each thread's memory accesses. After it, a release store by
/// any one thread publishes what the whole team has written.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void barrier_before_release(const Team& team) {
  Arch::drain();
  team.team_barrier();
}

/// A team barrier that tells every thread whether all have passed true.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION bool all_in_team(const Team&, bool condition) {
  return Arch::all_in_team(condition);
}

/// The numbers from `first` to `last` - 1.
struct Range {
  std::int64_t first;
  std::int64_t last;
};

/// This worker's share of items 0 to count - 1, which may be empty. Shares start at multiples of
/// `multiple`.
KOKKOS_FORCEINLINE_FUNCTION Range run_of(Workers<false> workers, std::int64_t count,
                                         std::int64_t multiple = 1) {
  if (workers.count == 1) return {0, count};
  const std::int64_t share = round_up(divide_up<std::int64_t>(count, workers.count), multiple);
  return {min(share * workers.index, count), min(share * (workers.index + 1), count)};
}

/// Calls body(i) for this worker's share of i = 0 to count - 1. It contains no barrier.
template <bool Interleaved, class Body>
KOKKOS_FORCEINLINE_FUNCTION void for_each(Workers<Interleaved> workers, std::int64_t count,
                                          const Body& body) {
  if constexpr (Interleaved) {
    IRIDA_IMPL_UNROLL(1)
    for (std::int64_t i = workers.index; i < count; i += workers.count) body(i);
  } else {
    const Range run = run_of(workers, count);
    for (std::int64_t i = run.first; i < run.last; ++i) body(i);
  }
}

}  // namespace Irida::Impl
