#include <impl/os/Irida_Ticker.hpp>

#include <atomic>
#include <csignal>

namespace Irida::Impl {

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
