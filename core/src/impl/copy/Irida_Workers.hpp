#pragma once

#include <impl/backend/Irida_Backend.hpp>
#include <impl/util/Irida_Arithmetic.hpp>

#include <cstdint>

namespace Irida::Impl {

/// One of the threads that share a loop. Interleaved workers take neighbouring items, as a GPU
/// needs; the others each take one run of items. It is a parameter so that both run on a CPU.
template <bool Interleaved>
struct Workers {
  static constexpr bool interleaved = Interleaved;
  int index;
  int count;
};

template <class T>
concept TeamHandle = requires(const T& team) {
  team.league_rank();
  team.team_barrier();
};

/// Stands in for a team where one thread does the work.
struct SingleThread {
  KOKKOS_FORCEINLINE_FUNCTION void team_barrier() const {}
};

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
  const auto mine = workers_of(team);
  return {team.league_rank() * mine.count + mine.index, team.league_size() * mine.count};
}

/// A barrier after which a release by any one thread covers the accesses of all.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void barrier_before_release(const Team& team) {
  Arch::drain();
  team.team_barrier();
}

struct Range {
  std::int64_t first;
  std::int64_t last;
};

/// This worker's run of `count` items. Runs start at multiples of `multiple`.
KOKKOS_FORCEINLINE_FUNCTION Range run_of(Workers<false> workers, std::int64_t count,
                                         std::int64_t multiple = 1) {
  if (workers.count == 1) return {0, count};
  const std::int64_t each = round_up(divide_up<std::int64_t>(count, workers.count), multiple);
  return {min(each * workers.index, count), min(each * (workers.index + 1), count)};
}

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
