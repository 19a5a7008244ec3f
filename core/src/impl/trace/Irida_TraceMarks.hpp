#pragma once

// How kernels record spans. The beginning and the end are separate marks, which the host pairs, so
// that a kernel holds nothing in registers between them.

#include <impl/copy/Irida_Workers.hpp>
#include <impl/sync/Irida_Wait.hpp>

#include <cstdint>

namespace Irida::Impl {

/// Does nothing but test a pointer unless the context is traced.
KOKKOS_FORCEINLINE_FUNCTION void add_mark(const StatusPageHandle& status_page, TraceMark mark) {
  TraceLog* log = pointer_here(status_page.trace);
  if (log == nullptr) [[likely]]
    return;
  mark.nanoseconds = Arch::nanoseconds(log->gpu_clock_khz);
  const std::uint64_t index = Arch::fetch<AtomicOp::Add>(&log->marks, std::uint64_t{1},
                                                         MemoryOrder::Relaxed, MemoryScope::System);
  if (index < log->capacity) reinterpret_cast<TraceMark*>(log + 1)[index] = mark;
}

/// The first thread of `team` marks for all of it, in the row `track`.
template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void begin_span(const StatusPageHandle& status_page, const Team& team,
                                            int track, SpanName name, int peer = TraceMark::no_peer,
                                            std::int64_t bytes = 0) {
  if (pointer_here(status_page.trace) != nullptr && workers_of(team).index == 0) [[unlikely]]
    add_mark(status_page, {0, bytes, track, peer, name, 0});
}

template <class Team>
KOKKOS_FORCEINLINE_FUNCTION void end_span(const StatusPageHandle& status_page, const Team& team,
                                          int track, SpanName name) {
  if (pointer_here(status_page.trace) != nullptr && workers_of(team).index == 0) [[unlikely]]
    add_mark(status_page, {0, 0, track, 0, name, 1});
}

}  // namespace Irida::Impl
