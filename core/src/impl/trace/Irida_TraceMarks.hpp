#pragma once

// How kernels record spans. The beginning and the end are separate marks, which the host pairs, so
// that a kernel holds nothing in registers between them.

#include <impl/copy/Irida_Workers.hpp>
#include <impl/sync/Irida_Wait.hpp>

#include <cstdint>

namespace Irida::Impl {

/// The first thread of `team` stamps `mark` with the time and appends it to the log. Without a
/// trace, this only tests a pointer.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void add_mark(const StatusPageHandle& status_page, const Team& team,
                                          TraceMark mark) {
  TraceLog* log = pointer_here(status_page.trace);
  if (log == nullptr || workers_of(team).index != 0) [[likely]]
    return;
  mark.nanoseconds = Arch::nanoseconds(log->gpu_clock_khz);
  const std::uint64_t index = Arch::fetch<AtomicOp::Add>(&log->marks, std::uint64_t{1},
                                                         MemoryOrder::Relaxed, MemoryScope::System);
  if (index < log->capacity) log->entries[index] = mark;
}

/// All threads of `team` may call this and end_span(). The span is shown in the row of team
/// `track`.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void begin_span(const StatusPageHandle& status_page, const Team& team,
                                            int track, SpanName name, int peer = TraceMark::no_peer,
                                            std::int64_t bytes = 0) {
  add_mark(status_page, team, {.bytes = bytes, .team = track, .peer = peer, .name = name});
}

template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void end_span(const StatusPageHandle& status_page, const Team& team,
                                          int track, SpanName name) {
  add_mark(status_page, team, {.team = track, .name = name, .is_end = true});
}

}  // namespace Irida::Impl
