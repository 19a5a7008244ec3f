#include <impl/mpi/Irida_Progress.hpp>

#include <Host/Irida_Runtime.hpp>
#include <Host/Irida_Tuning.hpp>
#include <impl/os/Irida_Ticker.hpp>

#include <algorithm>
#include <chrono>
#include <utility>

namespace Irida::Impl {
namespace {

struct ProgressList {
  std::recursive_mutex mutex;
  std::vector<Progress*> all;
  std::atomic<int> tasks = 0;  ///< in the background of any
};

ProgressList& progress_list() {
  static auto* const list = new ProgressList;  // never destroyed, since a context may be static
  return *list;
}

}  // namespace

class Progress::PollLock {
 public:
  explicit PollLock(Progress& progress) : m_is_taken(progress.m_is_polled) {}

  bool try_lock() {
    return !m_is_taken.load(std::memory_order_relaxed) &&
           !m_is_taken.exchange(true, std::memory_order_acquire);
  }
  void lock() {
    while (!try_lock()) std::this_thread::yield();
  }
  void unlock() { m_is_taken.store(false, std::memory_order_release); }

 private:
  std::atomic<bool>& m_is_taken;
};

Progress::Progress() {
  const std::scoped_lock lock(progress_list().mutex);
  progress_list().all.push_back(this);
}

Progress::~Progress() {
  stop();
  const std::scoped_lock lock(progress_list().mutex);
  std::erase(progress_list().all, this);
}

void Progress::reset(Task& task) {
  task.m_error = nullptr;
  task.m_has_ended.store(false, std::memory_order_relaxed);
}

bool Progress::step(Task& task, bool is_awaited) {
  if (task.has_ended()) return true;
  try {
    if (task.advance(is_awaited) != Task::State::Finished) return false;
  } catch (...) {
    task.m_error = std::current_exception();
  }
  task.m_has_ended.store(true, std::memory_order_release);
  return true;
}

void Progress::rethrow(const Task& task) {
  if (task.m_error) std::rethrow_exception(task.m_error);
}

void Progress::leave_in_background(Task& task) {
  if (task.has_ended() || task.m_is_in_background) return;
  {
    const std::scoped_lock lock(m_mutex);
    m_arrivals.push_back(&task);
    m_has_arrivals = true;
  }
  task.m_is_in_background = true;
  ++m_count;
  ++progress_list().tasks;
  wake();
}

void Progress::take_arrivals() {
  if (!m_has_arrivals) return;
  const std::scoped_lock lock(m_mutex);
  m_tasks.insert(m_tasks.end(), m_arrivals.begin(), m_arrivals.end());
  m_arrivals.clear();
  m_has_arrivals = false;
}

void Progress::recall(Task& task) {
  if (!std::exchange(task.m_is_in_background, false)) return;
  PollLock polling(*this);
  const std::scoped_lock lock(polling, m_mutex);
  const auto erased = static_cast<int>(std::erase(m_tasks, &task) + std::erase(m_arrivals, &task));
  m_count -= erased;
  progress_list().tasks -= erased;
}

void Progress::wait(Task& task) {
  recall(task);
  for (MpiBackOff back_off; !step(task, true);) back_off.pause();
}

Task::State Progress::poll() {
  if (m_count == 0 || m_stops) return Task::State::Finished;
  PollLock polling(*this);
  const std::unique_lock lock(polling, std::try_to_lock);
  if (!lock) return Task::State::Working;
  if (m_stops) return Task::State::Finished;
  take_arrivals();
  bool any_works = false;
  const auto ended = static_cast<int>(std::erase_if(m_tasks, [&](Task* task) {
    try {
      const Task::State state = task->advance(false);
      any_works = any_works || state == Task::State::Working;
      if (state != Task::State::Finished) return false;
    } catch (...) {
      task->m_error = std::current_exception();
    }
    task->m_has_ended.store(true, std::memory_order_release);
    return true;
  }));
  m_count -= ended;
  progress_list().tasks -= ended;
  return any_works || ended > 0 ? Task::State::Working : Task::State::Idle;
}

void Progress::await_poll() {
  PollLock polling(*this);
  const std::scoped_lock lock(polling);
}

void Progress::poll_all() {
  ProgressList& list = progress_list();
  if (list.tasks == 0) return;
  const std::unique_lock lock(list.mutex, std::try_to_lock);
  if (!lock) return;
  for (Progress* progress : list.all) progress->poll();
}

void Progress::start_thread() {
  m_thread = std::thread([this] {
    block_all_signals();
    ask_for_short_time_slices();
    run_thread();
  });
}

void Progress::wake() {
  if (!m_thread.joinable() || m_has_news.exchange(true)) return;
  // The thread is now either asleep, or has yet to look at m_has_news.
  {
    const std::scoped_lock lock(m_mutex);
  }
  m_news.notify_one();
}

// Neither a kernel nor another node can wake the thread, so it naps while a task is idle. The naps
// grow with the time since it last had work. It also naps if it shares its core with a thread that
// computes: Linux soon runs a thread that wakes up, whereas one that yields loses a whole time
// slice.
void Progress::run_thread() {
  std::uint64_t last_work = 0;
  std::uint64_t shares_core_until = 0;
  while (!m_stops) {
    const Task::State state = poll();
    const std::uint64_t now = steady_nanoseconds();
    if (state == Task::State::Working) last_work = now;
    const bool is_busy = now - last_work < progress_spin_nanoseconds;
    if (is_busy && now >= shares_core_until) {
      std::this_thread::yield();
      if (steady_nanoseconds() - now > lost_core_nanoseconds)
        shares_core_until = now + shared_core_nanoseconds;
      continue;
    }
    std::unique_lock lock(m_mutex);
    const auto has_news = [this] { return m_has_news.exchange(false) || m_stops; };
    if (m_count == 0) {
      m_news.wait(lock, has_news);
    } else {
      const std::uint64_t nap =
          is_busy ? short_progress_nap_nanoseconds
                  : std::min((now - last_work) / 16, max_progress_nap_nanoseconds);
      m_news.wait_for(lock, std::chrono::nanoseconds(nap), has_news);
    }
  }
}

void Progress::stop() noexcept {
  {
    const std::scoped_lock lock(m_mutex);
    if (m_stops.exchange(true)) return;
  }
  m_news.notify_one();
  if (m_thread.joinable()) m_thread.join();
  PollLock polling(*this);
  const std::scoped_lock lock(polling);
  for (const std::vector<Task*>* tasks : {&m_tasks, &m_arrivals}) {
    for (Task* task : *tasks) task->shut_down();
  }
}

void Progress::stop_all() noexcept {
  const std::scoped_lock lock(progress_list().mutex);
  for (Progress* progress : progress_list().all) progress->stop();
}

void MpiBackOff::pause() {
  if (++m_rounds % mpi_tests_per_yield != 0) return;
  Progress::poll_all();
  const std::uint64_t now = steady_nanoseconds();
  if (m_began == 0) m_began = now;
  const double waited = 1e-9 * static_cast<double>(now - m_began);
  // Round 1 only yields. Adding 1 skips the rounds that probe MPI, as MPI_Test does that already.
  idle(waited < mpi_seconds_before_sleeping ? 1 : m_rounds + 1);
}

}  // namespace Irida::Impl
