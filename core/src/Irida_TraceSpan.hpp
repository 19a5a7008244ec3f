#pragma once

// Spans of your own in the trace that IRIDA_TRACE asks for; see docs/tracing.md.

#include <Irida_Context.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

#include <cstdint>
#include <string_view>

namespace Irida {

/// A name for spans. Make it on the host and capture it by value. Once its Context is gone, its
/// spans are not recorded.
class TraceLabel {
 public:
  /// A label whose spans are not recorded.
  TraceLabel() = default;

  /// Registers a name with the context's trace. It is not collective, waits for no rank or kernel,
  /// and throws no Irida::Error.
  /// \param ctx The context in whose trace the spans appear. If it has no trace, they are not
  ///   recorded.
  /// \param name What the trace calls the spans. It is copied.
  template <class MemorySpace>
  TraceLabel(const Context<MemorySpace>& ctx, std::string_view name)
      : m_status_page(ctx.impl_state().status_page()), m_name(ctx.impl_state().span_name(name)) {}

 private:
  friend class TraceSpan;

  Impl::StatusPageHandle m_status_page;
  Impl::SpanName m_name{};
};

/// Records the time from its construction to its destruction, in a kernel or on the host.
///
/// A span never blocks, throws or orders memory. If the trace's buffer is full, the span is
/// dropped, and a warning is printed when the context is destroyed.
class TraceSpan {
 public:
  /// Begins a span for a team. All of its threads construct the span, and the first records it.
  /// There is no team barrier at either end.
  /// \param label The span's name.
  /// \param team The calling team. Its league rank is the row of the trace in which the span
  ///   appears.
  /// \param peer The rank at the other end, or -1 for none. It is only shown in the trace.
  /// \param bytes The amount of data that the span handles. It is only shown in the trace.
  template <Impl::TeamHandle Team>
  KOKKOS_FUNCTION TraceSpan(const TraceLabel& label, const Team& team, int peer = -1,
                            std::int64_t bytes = 0)
      : TraceSpan(Impl::workers_of(team).index == 0 ? label : TraceLabel(), team.league_rank(),
                  peer, bytes) {}

  /// Begins a span for the calling thread alone, as in a range kernel or on the host.
  /// \param label The span's name.
  /// \param row The number of the team in whose row of the trace the span appears.
  /// \param peer The rank at the other end, or -1 for none. It is only shown in the trace.
  /// \param bytes The amount of data that the span handles. It is only shown in the trace.
  KOKKOS_FUNCTION TraceSpan(const TraceLabel& label, int row, int peer = -1, std::int64_t bytes = 0)
      : m_label(label), m_row(row) {
    Impl::begin_span(m_label.m_status_page, Impl::SingleThread{}, m_row, m_label.m_name, peer,
                     bytes);
  }

  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;

  /// Ends the span.
  KOKKOS_FUNCTION ~TraceSpan() {
    Impl::end_span(m_label.m_status_page, Impl::SingleThread{}, m_row, m_label.m_name);
  }

 private:
  TraceLabel m_label;
  int m_row;
};

}  // namespace Irida
