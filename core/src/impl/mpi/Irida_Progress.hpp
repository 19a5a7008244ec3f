#pragma once

// Communication that owns its state and never waits, and who advances it.
//
// A Task is advanced by the thread that waits for it. While none does, it can be left *in the
// background*. There the progress thread advances it, if the context has one, and so does any
// thread that waits for something else in Irida.

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace Irida::Impl {

class Task {
 public:
  enum class State {
    Working,  ///< something is under way
    Idle,     ///< nothing is, but the task stays to see whether something comes
    Finished
  };

  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  /// Does all that can be done without waiting. An exception ends the task. Only a task that
  /// `is_awaited` counts its time-out, and gives up on ranks that have left.
  virtual State advance(bool is_awaited) = 0;

  /// Called for a task that is still in the background when its context or MPI ends.
  virtual void shut_down() noexcept {}

  /// Whether it has finished or thrown since Progress::start(), or has never been started.
  bool has_ended() const { return m_has_ended.load(std::memory_order_acquire); }

 private:
  friend class Progress;

  std::atomic<bool> m_has_ended = true;
  std::exception_ptr m_error;
  bool m_is_in_background = false;  ///< only its owner uses this
};

/// Advances the tasks of one context. It does not own them: the owner of a task in the background
/// must recall() it before destroying it. One thread at a time acts as a task's owner.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Marks `task` as not ended, without advancing it.
  static void reset(Task& task);
  /// Advances a task that is not in the background once, and returns whether it has ended. What it
  /// throws is kept for finish().
  static bool step(Task& task, bool is_awaited);
  /// reset(), and a first step.
  static void start(Task& task) {
    reset(task);
    step(task, false);
  }
  /// Throws what an ended task has thrown, if anything.
  static void rethrow(const Task& task);

  /// Does nothing if the task has ended.
  void leave_in_background(Task& task);
  /// Takes a task out of the background, if it is there.
  void recall(Task& task);

  /// Waits until the task has ended.
  void wait(Task& task);
  void finish(Task& task) {
    wait(task);
    rethrow(task);
  }

  /// Advances the tasks in the background once, unless another thread is doing that.
  Task::State poll();
  /// Returns once the poll that another thread is making, if any, is over.
  void await_poll();
  /// poll() for all contexts of the process. The caller must be allowed to call MPI.
  static void poll_all();

  /// Starts the progress thread. MPI must allow that.
  void start_thread();
  /// Tells the thread, if there is one, that an idle task has got work.
  void wake();

  /// Ends the thread, and shuts the tasks down. None is advanced in the background afterwards.
  void stop() noexcept;
  /// The same for all contexts, before MPI ends.
  static void stop_all() noexcept;

 private:
  class PollLock;

  void run_thread();
  void take_arrivals();

  std::atomic<bool> m_is_polled = false;  ///< a lock for m_tasks, and for the tasks in it
  std::vector<Task*> m_tasks;
  std::atomic<int> m_count = 0;  ///< of the tasks here and in m_arrivals

  std::mutex m_mutex;  ///< for the next three
  std::vector<Task*> m_arrivals;
  std::atomic<bool> m_has_news = false;
  std::atomic<bool> m_stops = false;
  std::condition_variable m_news;
  std::atomic<bool> m_has_arrivals = false;
  std::thread m_thread;
};

/// The pause between two polls of MPI in a wait. It lets the tasks in the background advance.
class MpiBackOff {
 public:
  void pause();

 private:
  unsigned long long m_rounds = 0;
  unsigned long long m_began = 0;
};

}  // namespace Irida::Impl
