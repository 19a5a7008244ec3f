#include <impl/internode/Irida_CollectiveTask.hpp>

#include <impl/internode/Irida_StreamTasks.hpp>
#include <impl/util/Irida_EncodedError.hpp>

#include <map>

namespace Irida::Impl {
namespace {

/// Sees to it that a collective has ended before its tag is used again.
struct UnfinishedCollectives : ContextExtension {
  explicit UnfinishedCollectives(ContextState& state) {
    state.communicator().end_old_agreement = [this, &state](std::uint64_t number) {
      const auto old = by_number.find(number);
      if (old == by_number.end()) return;
      if (const std::shared_ptr<Task> task = old->second.lock())
        await_background(state, "Irida::Context", [&] { return task->has_ended(); });
      by_number.erase(old);
    };
  }

  std::map<std::uint64_t, std::weak_ptr<Task>> by_number;
};

}  // namespace

std::shared_ptr<CollectiveTask> CollectiveTask::make(const OperationScope& scope, CallId call,
                                                     DescribeCall describe, const Cargo& cargo) {
  Communicator& comm = scope.state().communicator();
  auto& unfinished = scope.state().extension<UnfinishedCollectives>();
  auto task = std::make_shared<CollectiveTask>(comm);
  task->m_function = scope.function();
  describe(task->m_description);
  task->m_agreement.prepare(
      call.signature, task->m_function,
      {task->m_description, [](const std::string& words, std::string& to) { to += words; }}, {},
      cargo);
  unfinished.by_number[comm.agreements()] = task;
  return task;
}

Task::State CollectiveTask::advance(bool is_awaited) {
  if (!m_has_agreed && m_agreement.advance(is_awaited) != State::Finished) return State::Working;
  try {
    if (!std::exchange(m_has_agreed, true) && use_cargo) use_cargo(m_agreement.cargo());
    return rest ? rest->advance(is_awaited) : State::Finished;
  } catch (...) {
    m_comm.abandon(encode_error());  // the other ranks may be waiting for this one
    throw;
  }
}

}  // namespace Irida::Impl
