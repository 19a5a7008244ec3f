#pragma once

#include <impl/internode/Irida_StreamTasks.hpp>

#include <memory>
#include <optional>

namespace Irida::Impl {

/// A task as a part of an operation on an instance. It starts after the work that is there, and
/// what comes after finish() sees its results. If the scope defers(), that is left to StreamTasks.
/// Otherwise start() fences, and finish() blocks.
class OrderedTask {
 public:
  /// What the caller does between start() and finish().
  enum class Meanwhile {
    Nothing,  ///< so one kernel does both
    Works,    ///< the task advances if the context has a progress thread
    Returns   ///< the task also advances in any wait of Irida's
  };

  explicit OrderedTask(ContextState& state) : m_state(state) {}
  OrderedTask(const OrderedTask&) = delete;
  OrderedTask& operator=(const OrderedTask&) = delete;
  ~OrderedTask() { recall(); }

  /// A task that is deferred must own, or share with the context, all that it uses. And it must not
  /// be started again.
  void start(const OperationScope& scope, std::shared_ptr<Task> task, CallId call,
             Meanwhile meanwhile);
  void finish(const OperationScope& scope);

  /// start() and finish().
  static void run(const OperationScope& scope, std::shared_ptr<Task> task, CallId call) {
    OrderedTask ordered(scope.state());
    ordered.start(scope, std::move(task), call, Meanwhile::Nothing);
    ordered.finish(scope);
  }

  bool is_deferred() const { return m_ticket.has_value(); }
  bool has_ended() const { return !m_task || m_task->has_ended(); }
  /// Advances a task that is not deferred, and calls `look` while no other thread does so. Returns
  /// true if it has ended, and otherwise what `look` returns.
  bool test(bool is_awaited, FunctionRef<bool()> look = {});

  /// Takes a task that is not deferred out of the background.
  void recall();

 private:
  ContextState& m_state;
  std::shared_ptr<Task> m_task;
  std::optional<StreamTasks::Ticket> m_ticket;
  bool m_is_awaited = false;  ///< by a kernel that has been launched
  bool m_goes_to_background = false;
};

}  // namespace Irida::Impl
