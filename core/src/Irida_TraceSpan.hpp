#pragma once

// Spans of your own in the trace that IRIDA_TRACE asks for; see docs/tracing.md.

#include <Irida_Context.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

#include <cstdint>
#include <string_view>

namespace Irida {

/// A name for spans. Make it on the host and capture it by value; it is valid while its Context is.
class TraceLabel {
 public:
  /// Its spans are not recorded.
  TraceLabel() = default;

  /// Not collective.
  template <class MemorySpace>
  TraceLabel(const Context<MemorySpace>& ctx, std::string_view name)
      : m_status_page(ctx.impl_state().status_page()), m_name(ctx.impl_state().span_name(name)) {}

 private:
  friend class TraceSpan;

  Impl::StatusPageHandle m_status_page;
  Impl::SpanName m_name{};
};

/// Records the time from its construction to its destruction, in a kernel or on the host.
class TraceSpan {
 public:
  /// All threads of the team make the span, and the first records it. It includes no barrier.
  template <Impl::TeamHandle Team>
  KOKKOS_FUNCTION TraceSpan(const TraceLabel& label, const Team& team, int peer = -1,
                            std::int64_t bytes = 0)
      : TraceSpan(Impl::workers_of(team).index == 0 ? label : TraceLabel(), team.league_rank(),
                  peer, bytes) {}

  /// For one thread, in the row of team `row`.
  KOKKOS_FUNCTION TraceSpan(const TraceLabel& label, int row, int peer = -1, std::int64_t bytes = 0)
      : m_label(label), m_row(row) {
    Impl::begin_span(m_label.m_status_page, Impl::SingleThread{}, m_row, m_label.m_name, peer,
                     bytes);
  }

  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;

  KOKKOS_FUNCTION ~TraceSpan() {
    Impl::end_span(m_label.m_status_page, Impl::SingleThread{}, m_row, m_label.m_name);
  }

 private:
  TraceLabel m_label;
  int m_row;
};

}  // namespace Irida
