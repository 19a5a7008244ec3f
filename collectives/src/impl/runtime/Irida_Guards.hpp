#pragma once

// Two things that an operation holds for as long as it lasts.

#include <Irida_Error.hpp>
#include <impl/Irida_ContextState.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

#include <atomic>
#include <string>

namespace Irida::Impl {

/// Keeps other threads out of a context, for use with std::unique_lock. A second thread gets an
/// error and does not wait: the ranks could let their threads in in different orders.
class ContextLock {
 public:
  ContextLock(std::atomic<bool>& busy, const std::string& function)
      : m_busy(busy), m_function(function) {}

  void lock() {
    if (!m_busy.exchange(true, std::memory_order_acquire)) return;
    throw Error(m_function +
                ": another thread is in a collective on this context; give each thread a context "
                "of its own");
  }
  void unlock() { m_busy.store(false, std::memory_order_release); }

 private:
  std::atomic<bool>& m_busy;
  const std::string& m_function;
};

/// Shows an operation to Kokkos Tools as a region, and in Irida's trace as a span.
class ProfiledRegion {
 public:
  ProfiledRegion(const ContextState& state, const std::string& function)
      : m_status_page(state.status_page()) {
    if (m_has_tool) Kokkos::Profiling::pushRegion(function);
    if (m_status_page.trace.host == nullptr) return;
    m_span = state.span_name(function);
    begin_span(m_status_page, SingleThread{}, TraceMark::calling_thread, m_span);
  }
  ProfiledRegion(const ProfiledRegion&) = delete;
  ProfiledRegion& operator=(const ProfiledRegion&) = delete;

  ~ProfiledRegion() {
    end_span(m_status_page, SingleThread{}, TraceMark::calling_thread, m_span);
    if (m_has_tool) Kokkos::Profiling::popRegion();
  }

 private:
  const StatusPageHandle& m_status_page;
  bool m_has_tool = Kokkos::Tools::profileLibraryLoaded();
  SpanName m_span{};
};

}  // namespace Irida::Impl
