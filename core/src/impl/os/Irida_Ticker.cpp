#include <impl/os/Irida_Ticker.hpp>

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

namespace Irida::Impl {

void ask_for_short_time_slices() {
  // Linux's sched_attr, which only recent C libraries declare.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) != 0) return;
  attributes.runtime = 100'000;  // nanoseconds, and the least that Linux grants
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void block_all_signals() {
  sigset_t all{};
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

Ticker::Ticker(std::uint64_t& ticks, std::chrono::nanoseconds period)
    : m_thread([this, &ticks, period] {
        block_all_signals();
        std::unique_lock lock(m_mutex);
        while (!m_stop_requested.wait_for(lock, period, [this] { return m_stops; }))
          ++std::atomic_ref(ticks);
      }) {}

Ticker::~Ticker() {
  {
    const std::scoped_lock lock(m_mutex);
    m_stops = true;
  }
  m_stop_requested.notify_one();
  m_thread.join();
}

}  // namespace Irida::Impl
