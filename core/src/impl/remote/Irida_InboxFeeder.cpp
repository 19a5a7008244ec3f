#include <impl/remote/Irida_InboxFeeder.hpp>

#include <Host/Irida_Runtime.hpp>
#include <impl/os/Irida_Ticker.hpp>

namespace Irida::Impl {

InboxFeeder::InboxFeeder(const std::shared_ptr<GpuRuntime>& gpu, std::byte* heap)
    : m_gpu(gpu),
      m_page(Buffer::pinned(gpu, sizeof(InboxPage))),
      m_claimed(Buffer::on_gpu(gpu, sizeof(std::uint64_t))),
      m_inbox{.page = reinterpret_cast<InboxPage*>(m_page.data(true)),
              .claimed = reinterpret_cast<std::uint64_t*>(m_claimed.data(true)),
              .heap = heap} {
  page() = {};
  gpu->zero(m_claimed.data(true), m_claimed.bytes);
  gpu->serve_inbox(m_inbox, 1);  // loading the kernel later could wait for the user's
  gpu->synchronize();
  m_launcher = std::thread([this] { run_launcher(); });
}

InboxFeeder::~InboxFeeder() {
  {
    const std::scoped_lock lock(m_mutex);
    m_stops = true;
  }
  m_news.notify_one();
  m_launcher.join();
  m_gpu->close_inbox();
}

void InboxFeeder::run_launcher() {
  block_all_signals();
  std::unique_lock lock(m_mutex);
  for (std::uint64_t launch = 2;; ++launch) {
    m_news.wait(lock, [&] { return m_stops || m_wanted_launches >= launch; });
    if (m_stops) return;
    lock.unlock();
    std::exception_ptr error;
    try {
      m_gpu->serve_inbox(m_inbox, launch);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    m_error = error;
  }
}

void InboxFeeder::publish(const InboxJob* job) {
  store_release(page().ring[m_published % InboxPage::ring_size], address_of(job));
  store_release(page().published, ++m_published);
}

void InboxFeeder::advance() {
  if (poll_flag(&page().ended_launch) == m_asked_launches) {
    const std::scoped_lock lock(m_mutex);
    m_wanted_launches = ++m_asked_launches;
    m_news.notify_one();
  }

  constexpr std::uint64_t nanoseconds_until_overdue = 200'000;
  const std::uint64_t now = steady_nanoseconds();
  if (now - m_noted_at < nanoseconds_until_overdue) return;
  store_release(page().overdue, m_soon_overdue);
  m_soon_overdue = m_published;
  m_noted_at = now;
  const std::scoped_lock lock(m_mutex);
  if (m_error) std::rethrow_exception(m_error);
}

}  // namespace Irida::Impl
