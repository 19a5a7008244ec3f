#pragma once

// The protocol of Mailbox and Migration.
//
// All links from one rank to another lie in one *area* of the receiver's heap: a Signal, a count
// for each link, and then each link's room. Any kernels write there. A later kernel posts the
// round: it stores the counts, and then the flag with a release. The receiver acquires that flag in
// a kernel of its own, after which any kernels read.
//
// Rounds alternate between two areas, so round k + 2 uses the same one as round k. It cannot
// overwrite what is still being read: its sender has first acquired the reader's flag for round
// k + 1, which the reader posted only after it had finished round k. For this reason two neighbours
// always signal each other, even if their links go one way only.
//
// It cannot deadlock, since posting never waits, and a rank posts each round before it awaits it.

#include <impl/copy/Irida_Workers.hpp>
#include <impl/neighbour/Irida_Signal.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// A link, as one of its ends sees it. The addresses are those of the even rounds.
struct MailLink {
  std::byte* room;
  std::int64_t* count;
  std::int64_t parity_bytes;  ///< from there to those of the odd rounds
  std::int64_t capacity;
  int rank;  ///< the other end

  KOKKOS_FORCEINLINE_FUNCTION std::byte* room_in(std::uint64_t round) const {
    return room + (round & 1) * parity_bytes;
  }
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t& count_in(std::uint64_t round) const {
    return *add_bytes(count, static_cast<std::int64_t>(round & 1) * parity_bytes);
  }
  /// How much arrives if the sender has given this count.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t delivered(std::int64_t given) const {
    return given < 0 || given > capacity ? 0 : given;
  }
};

/// Another rank that this one has links to or from. Each array has the even and the odd round's.
struct MailNeighbour {
  Signal* outgoing[2];
  const Signal* incoming[2];
  int other;  ///< its index among the peers, or ~rank if it is no peer
};

/// What the user's kernels need of a mailbox.
struct MailTables {
  const MailLink* links = nullptr;
  const MailLink* sources = nullptr;
  std::uint64_t* rounds = nullptr;  ///< how many this rank has posted
  /// For each link, its capacity less the count of the round that is being written.
  std::uint64_t* unused = nullptr;
  int link_count = 0;
  int source_count = 0;

  KOKKOS_FORCEINLINE_FUNCTION void set_count(int link, std::int64_t count) const {
    unused[link] =
        static_cast<std::uint64_t>(links[link].capacity) - static_cast<std::uint64_t>(count);
  }
  /// How much has come from `source` in the last round.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t arrived(int source) const {
    return sources[source].delivered(sources[source].count_in(*rounds));
  }
};

/// The argument of Irida's own kernels.
struct MailJob {
  Workspace workspace;  ///< among the peers; only for its waits
  CallId call;
  MailTables tables;
  const MailNeighbour* neighbours;
  int neighbour_count;
  int rank;
  std::int64_t* counts_for_host;  ///< null unless messages go through MPI
};

KOKKOS_FORCEINLINE_FUNCTION void report_count(const MailJob& job, Fault fault, const MailLink& link,
                                              std::int64_t count) {
  if (link.delivered(count) == count) [[likely]]
    return;
  post_access_failure(job.workspace.status_page, {Activity::Mailbox, fault, link.rank,
                                                  static_cast<std::uint64_t>(link.capacity),
                                                  static_cast<std::uint64_t>(count), 0});
}

/// The work of the one team that posts the next round.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void post_round(const Team& team, const MailJob& job) {
  const auto workers = workers_of(team);
  const MailTables& tables = job.tables;
  const std::uint64_t round = *tables.rounds + 1;
  begin_span(job.workspace.status_page, team, 0, SpanName::Transfer);
  for_each(workers, tables.link_count, [&](std::int64_t l) {
    const MailLink link = tables.links[l];
    const auto count =
        static_cast<std::int64_t>(static_cast<std::uint64_t>(link.capacity) - tables.unused[l]);
    tables.unused[l] = 0;
    link.count_in(round) = count;
    if (job.counts_for_host != nullptr) job.counts_for_host[l] = link.delivered(count);
    report_count(job, Fault::CountSet, link, count);
  });
  barrier_before_release(team);
  for_each(workers, job.neighbour_count, [&](std::int64_t n) {
    job.neighbours[n].outgoing[round & 1]->post(round, job.call.signature);
  });
  if (workers.index == 0) *tables.rounds = round;
  end_span(job.workspace.status_page, team, 0, SpanName::Transfer);
}

/// Acquires the neighbours' flags for the round that this rank posted last. It ends with a team
/// barrier. `track` is the team's row in the trace.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void await_round(const Team& team, int track, const MailJob& job) {
  const Channel channel(job.workspace, 0, job.call);
  const std::uint64_t round = *job.tables.rounds;
  begin_span(job.workspace.status_page, team, track, SpanName::Wait);
  bool has_failed = false;
  for_each(workers_of(team), job.neighbour_count, [&](std::int64_t n) {
    const MailNeighbour& neighbour = job.neighbours[n];
    has_failed =
        has_failed || !neighbour.incoming[round & 1]->await(channel, neighbour.other, round);
  });
  team.team_barrier();
  end_span(job.workspace.status_page, team, track, SpanName::Wait);
}

/// After await_round(), reports a source whose sender gave a count that does not fit.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void check_sources(const Team& team, const MailJob& job) {
  for_each(workers_of(team), job.tables.source_count, [&](std::int64_t s) {
    const MailLink& source = job.tables.sources[s];
    if (source.rank != job.rank)
      report_count(job, Fault::CountReceived, source, source.count_in(*job.tables.rounds));
  });
}

}  // namespace Irida::Impl
