#pragma once

#include <impl/heap/Irida_Buffer.hpp>
#include <impl/remote/Irida_Inbox.hpp>

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

namespace Irida::Impl {

/// The host's side of an Inbox. A second thread launches the inbox's kernel, since a launch can
/// block until a running kernel has ended, which may be waiting for the progress thread.
class InboxFeeder {
 public:
  InboxFeeder(const std::shared_ptr<GpuRuntime>& gpu, std::byte* heap);
  InboxFeeder(const InboxFeeder&) = delete;
  InboxFeeder& operator=(const InboxFeeder&) = delete;
  ~InboxFeeder();

  const Inbox& inbox() const { return m_inbox; }

  /// Takes the GPU's address of the job.
  void publish(const InboxJob* job);
  /// Must be called for as long as any job is unfinished. Throws if a launch has failed.
  void advance();

 private:
  InboxPage& page() const { return *reinterpret_cast<InboxPage*>(m_page.data(false)); }
  void run_launcher();

  std::shared_ptr<GpuRuntime> m_gpu;
  Buffer m_page;
  Buffer m_claimed;
  Inbox m_inbox;
  std::uint64_t m_published = 0;
  std::uint64_t m_soon_overdue = 0;  ///< how many had been published at m_noted_at
  std::uint64_t m_noted_at = 0;
  std::uint64_t m_asked_launches = 1;

  std::mutex m_mutex;  ///< for the next three
  std::uint64_t m_wanted_launches = 1;
  bool m_stops = false;
  std::exception_ptr m_error;
  std::condition_variable m_news;
  std::thread m_launcher;
};

}  // namespace Irida::Impl
