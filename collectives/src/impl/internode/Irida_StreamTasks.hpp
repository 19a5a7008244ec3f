#pragma once

// How tasks take their places in a GPU's streams, so that the host waits for nothing.
//
// The host queues a task, and launches a small kernel that *posts* its number in pinned memory.
// The progress thread starts the task when it sees that number. A second kernel, or the same one,
// *awaits* the task: it polls a word that the thread raises once the task has finished. A context's
// kernels run in the order of their launches, so the posted number only grows.
//
// A task that throws breaks the context, which ends the kernels' waits.

#include <impl/runtime/Irida_OperationScope.hpp>

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

namespace Irida::Impl {

struct StreamTaskPage;

/// Waits for tasks in the background until is_done(). Throws if the context breaks, or if that
/// takes twice the time-out.
void await_background(ContextState& state, std::string_view what, FunctionRef<bool()> is_done);

class StreamTasks final : public ContextExtension, public Task {
 public:
  /// With this many unfinished, post() waits.
  static constexpr int max_tasks = 1024;

  struct Ticket {
    std::uint64_t number = 0;
    int slot = 0;  ///< which word is raised
  };

  explicit StreamTasks(ContextState& state);
  ~StreamTasks() override;

  /// `signature` is that of the call. With `awaits`, it includes await().
  Ticket post(const OperationScope& scope, std::shared_ptr<Task> task, std::uint64_t signature,
              bool awaits);
  /// Makes the later work on the scope's instance wait for the task. A host instance waits here.
  void await(const OperationScope& scope, Ticket ticket);

  /// Waits until all tasks that the context has queued have started, so that a message which the
  /// caller sends overtakes none of theirs.
  static void catch_up(ContextState& state, std::string_view what);

  State advance(bool is_awaited) override;
  /// Starts what has been posted, so that the neighbours get the messages of a last begin.
  void shut_down() noexcept override { Progress::step(*this, false); }

 private:
  struct Entry {
    std::shared_ptr<Task> task;
    Ticket ticket;
    std::uint64_t signature;
  };

  StreamTaskPage& page(bool for_gpu = false) const;
  void launch(const OperationScope& scope, std::uint64_t posted, Ticket awaited) const;
  /// Destroys the tasks that have ended, and frees their slots. The progress thread must not do
  /// that, since freeing pinned memory waits for the GPU.
  void collect_ended();
  /// Returns whether the task has ended.
  bool step(const Entry& entry);

  ContextState& m_state;
  Buffer m_page;

  // Only the thread that makes the calls uses these.
  std::uint64_t m_queued = 0;
  std::vector<int> m_free_slots;

  std::mutex m_mutex;  ///< for the next two
  std::deque<Entry> m_waiting;
  std::vector<Entry> m_ended;

  std::atomic<std::uint64_t> m_started = 0;
  std::atomic<int> m_unfinished = 0;
  std::vector<Entry> m_running;  ///< only advance() uses this
};

}  // namespace Irida::Impl
