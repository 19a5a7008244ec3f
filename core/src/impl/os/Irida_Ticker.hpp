#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

namespace Irida::Impl {

/// Irida's threads begin with this, so that the process's signals go to the user's threads.
void block_all_signals();

/// Asks Linux to run the calling thread as soon as it wakes up, even on a busy core, in exchange
/// for short time slices. It needs no privilege, and has no effect before Linux 6.12.
void ask_for_short_time_slices();

/// A thread that sleeps for `period`, adds 1 to `ticks`, and so on until it is destroyed. It takes
/// no signals, and calls neither MPI nor a GPU's run time.
class Ticker {
 public:
  Ticker(std::uint64_t& ticks, std::chrono::nanoseconds period);
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker();

 private:
  std::mutex m_mutex;
  std::condition_variable m_stop_requested;
  bool m_stops = false;
  std::thread m_thread;
};

}  // namespace Irida::Impl
