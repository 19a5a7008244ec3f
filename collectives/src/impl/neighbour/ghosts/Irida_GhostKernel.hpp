#pragma once

// The protocol of Halo and Exchange.
//
// A rank packs its cells straight into each neighbour's inbox, and then stores each chunk's flag
// with a release. The flag counts the calls that used the link. The neighbour acquires it and
// unpacks.
//
// Calls alternate between two inboxes, so call k + 2 uses the same one as call k. It cannot
// overwrite what is still being read: its sender has first received call k + 1 from the reader, who
// sent that only after finishing call k. For this reason a link carries flags in both directions,
// even if one of them has no cells.
//
// It cannot deadlock, since sending never waits, and every team sends all its chunks before it
// waits for any. A message through MPI is complete before the kernel that reads it is launched.

#include <impl/neighbour/ghosts/Irida_GhostJob.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

namespace Irida::Impl {

/// Acquires the flags of chunks `first`, `first + step` and so on, which the team's threads share
/// among them. It ends with a team barrier. `track` is the team's row in the trace.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void await_chunks(const Team& team, int track, const GhostJob& job,
                                              int first, int step) {
  const auto workers = workers_of(team);
  const Channel channel(job.workspace, 0, job.call);
  begin_span(job.workspace.status_page, team, track, SpanName::Wait);
  IRIDA_IMPL_UNROLL(1)
  for (int c = first + workers.index * step; c < job.remote_chunks; c += workers.count * step) {
    const Chunk& chunk = job.chunks[c];
    const std::uint64_t call = job.sent[c];
    if (!chunk.signal_in(chunk.inbox, call).await(channel, chunk.other, call)) break;
  }
  team.team_barrier();
  end_span(job.workspace.status_page, team, track, SpanName::Wait);
}

/// Releases the flags of those chunks, after all that the team has written.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void signal_chunks(const Team& team, const GhostJob& job, int first,
                                               int step) {
  const auto workers = workers_of(team);
  barrier_before_release(team);
  IRIDA_IMPL_UNROLL(1)
  for (int c = first + workers.index * step; c < job.remote_chunks; c += workers.count * step) {
    const Chunk& chunk = job.chunks[c];
    const std::uint64_t call = ++job.sent[c];
    chunk.signal_in(chunk.outbox, call).post(call, job.call.signature);
  }
}

/// The work of team `index` in a gather, or in the sending half of a scatter. After a failed wait
/// it still copies, which is safe: it touches only this rank's own fields and inboxes.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void exchange_ghosts(const Team& team, int index, int teams,
                                                 const GhostJob& job) {
  // `own` is the chunks that this rank sends to itself, which it copies while the others are on
  // their way. The phases are a loop so that the code of copy_fields() is in the kernel only once.
  constexpr int send = 0, own = 1, receive = 2;
  IRIDA_IMPL_UNROLL(1)
  for (int phase = job.sends ? send : receive; phase <= (job.receives ? receive : own); ++phase) {
    if (phase == receive) await_chunks(team, index, job, index, teams);
    // A GPU deals the own chunks to its teams in turn, starting after the team that had the last
    // remote one. A CPU thread takes a run of them, since neighbouring chunks share cache lines.
    int first = index;
    int last = job.remote_chunks;
    int step = teams;
    if (phase == own && Arch::on_device) {
      first = last + (index + teams - last % teams) % teams;
      last += job.own_chunks;
    } else if (phase == own) {
      const Range run = run_of({index, teams}, job.own_chunks);
      first = last + static_cast<int>(run.first);
      last += static_cast<int>(run.last);
      step = 1;
    }
    IRIDA_IMPL_UNROLL(1)
    for (int c = first; c < last; c += step) {
      const Chunk& chunk = job.chunks[c];
      const std::uint64_t sent = phase == own ? 0 : job.sent[c];
      const bool packs = phase == send || job.scatters;
      const ChunkCells& source = phase == receive || job.scatters ? chunk.imports : chunk.exports;
      begin_span(job.workspace.status_page, team, index, SpanName::Transfer, chunk.rank,
                 std::int64_t{source.part.count()} * (job.table.cell_bytes / chunk.share.parts));
      copy_fields(workers_of(team), job.table, job.indices,
                  {chunk.imports.cells, packs ? chunk.cells_in(chunk.outbox, sent + 1) : nullptr},
                  {source.cells, phase == receive ? chunk.cells_in(chunk.inbox, sent) : nullptr},
                  source.part, chunk.share);
      end_span(job.workspace.status_page, team, index, SpanName::Transfer);
    }
    if (phase == send && job.signals) signal_chunks(team, job, index, teams);
  }
}

}  // namespace Irida::Impl
