#pragma once

// A GPU's parallel_reduce over all ranks, in one kernel:
//
// 1. Each team runs its share of the iterations, joins its threads' values, and stores the result.
// 2. It releases that by taking a ticket. The team with the last ticket has acquired all the
//    others' values, and joins them in the order of the teams. The others end here.
// 3. That team sends this rank's value to the peers in packets, and joins theirs in rank order.
// 4. It writes the results: to Views directly, and for the host to pinned memory, with a flag.
//
// Only the last team waits for other ranks, so the teams need not all be resident.

#include <impl/copy/Irida_CopyEngine.hpp>
#include <impl/dense/scalars/Irida_TeamJoin.hpp>
#include <impl/runtime/Irida_PacketRound.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// The part of the kernel's arguments that the library provides.
struct ReduceSite {
  static constexpr int team_size = 256;
  /// The most bytes that the values of one thread may have, and that a team may join at a time.
  static constexpr std::size_t max_value_bytes = 2 << 10;
  static constexpr std::size_t max_room_bytes = 16 << 10;

  CallId call;
  std::byte* team_values;  ///< room for those of each team
  std::byte* host_values;  ///< null if the host writes no result
  /// Gets the call's number once `host_values` are there, or never will be.
  std::uint64_t* host_flag;
  Workspace workspace;
};

template <class Iterations, class Results>
struct ReduceKernel {
  using Values = typename Results::Values;
  static constexpr int words = sizeof(Values) / sizeof(std::uint64_t);
  static constexpr std::size_t room_bytes =
      min(ReduceSite::team_size * sizeof(Values), ReduceSite::max_room_bytes);
  static constexpr std::size_t shared_bytes = room_bytes + sizeof(Values);

  ReduceSite site;
  Results results;
  Iterations iterations;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((run(team, team.league_rank(), team.league_size(),
                             Arch::team_shared_memory<shared_bytes>(nullptr));))
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void run(const Team& team, int team_index, int teams,
                                       std::byte* shared) const {
    const auto workers = workers_of(team);
    const Channel channel(site.workspace, 0, site.call);
    const TeamJoin<Team, ReduceSite::team_size, room_bytes> join_team{team, shared};
    auto* team_values = reinterpret_cast<Values*>(site.team_values);
    Values& total = *reinterpret_cast<Values*>(shared + room_bytes);

    Values values;
    results.init(values);
    iterations.template run<Results>(
        {team_index * workers.count + workers.index, teams * workers.count}, values);
    IRIDA_IMPL_UNROLL(1)
    for (bool has_all = teams == 1;; has_all = true) {
      results.for_each(join_team, values, total);
      team.team_barrier();
      if (has_all) break;
      for_each(workers, words, [&](std::int64_t word) {
        words_of(team_values[team_index])[word] = words_of(total)[word];
      });
      if (!is_last_team(team, channel, teams)) return;
      results.init(values);
      for_each(workers, teams, [&](std::int64_t t) { results.join(values, team_values[t]); });
    }

    auto* ranks_values = reinterpret_cast<Values*>(shared);
    const bool succeeded = exchange(team, channel, total, ranks_values);
    if (workers.index != 0) return;
    if (succeeded) deliver(ranks_values, channel.size());
    if (site.host_values != nullptr) store_release(*site.host_flag, site.call.number);
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION static Raw<std::uint64_t>* words_of(Values& values) {
    return reinterpret_cast<Raw<std::uint64_t>*>(&values);
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION static bool is_last_team(const Team& team, const Channel& channel,
                                                       int teams) {
    barrier_before_release(team);
    bool is_last = false;
    if (workers_of(team).index == 0) {
      std::uint32_t* tickets = &channel.head().finished_teams;
      is_last = Arch::fetch<AtomicOp::Add>(tickets, 1U, MemoryOrder::AcqRel, MemoryScope::Device) ==
                static_cast<std::uint32_t>(teams - 1);
      if (is_last) Arch::store(tickets, 0U, MemoryOrder::Relaxed, MemoryScope::Device);
    }
    return !all_in_team(team, !is_last);
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION bool exchange(const Team& team, const Channel& channel, Values& mine,
                                            Values* all) const {
    const auto everyone = [](int) { return true; };
    PacketRound<Team> round(team, channel);
    begin_span(site.workspace.status_page, team, 0, SpanName::Wait);
    round.send(words, everyone, [&](int, int word) { return words_of(mine)[word].bits; });
    for_each(round.workers(), words,
             [&](std::int64_t word) { words_of(all[round.rank()])[word] = words_of(mine)[word]; });
    round.receive_each(words, everyone, [&](int from, int word, std::uint64_t data) {
      words_of(all[from])[word].bits = data;
    });
    const bool succeeded = round.finish();
    end_span(site.workspace.status_page, team, 0, SpanName::Wait);
    return succeeded;
  }

  KOKKOS_FORCEINLINE_FUNCTION void deliver(Values* all, int ranks) const {
    IRIDA_IMPL_UNROLL(1)
    for (int rank = 1; rank < ranks; ++rank) results.join(all[0], all[rank]);
    results.finish(all[0]);
    results.write_in_kernel(all[0]);
    if (site.host_values != nullptr) *reinterpret_cast<Values*>(site.host_values) = all[0];
  }
};

}  // namespace Irida::Impl
