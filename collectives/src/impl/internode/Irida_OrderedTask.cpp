#include <impl/internode/Irida_OrderedTask.hpp>

#include <utility>

namespace Irida::Impl {

void OrderedTask::recall() {
  if (m_task && !is_deferred()) m_state.communicator().progress().recall(*m_task);
}

void OrderedTask::start(const OperationScope& scope, std::shared_ptr<Task> task, CallId call,
                        Meanwhile meanwhile) {
  recall();
  m_task = std::move(task);
  m_ticket.reset();
  if (scope.defers()) {
    m_is_awaited = meanwhile == Meanwhile::Nothing;
    m_ticket = m_state.extension<StreamTasks>().post(scope, m_task, call.signature, m_is_awaited);
    return;
  }
  scope.fence();
  Progress::start(*m_task);
  m_goes_to_background = meanwhile == Meanwhile::Returns ||
                         (meanwhile == Meanwhile::Works && m_state.settings().progress_thread);
  if (m_goes_to_background) m_state.communicator().progress().leave_in_background(*m_task);
}

void OrderedTask::finish(const OperationScope& scope) {
  if (!m_ticket) return m_state.communicator().progress().finish(*m_task);
  if (!std::exchange(m_is_awaited, true)) m_state.extension<StreamTasks>().await(scope, *m_ticket);
}

bool OrderedTask::test(bool is_awaited, FunctionRef<bool()> look) {
  if (has_ended() || is_deferred()) return has_ended();
  recall();
  if (Progress::step(*m_task, is_awaited)) return true;
  const bool answer = look && look();
  if (m_goes_to_background) m_state.communicator().progress().leave_in_background(*m_task);
  return answer;
}

}  // namespace Irida::Impl
