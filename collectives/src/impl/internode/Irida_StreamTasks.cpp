#include <impl/internode/Irida_StreamTasks.hpp>

#include <impl/remote/Irida_AccessPort.hpp>
#include <impl/util/Irida_Text.hpp>

#include <numeric>
#include <utility>

namespace Irida::Impl {

struct StreamTaskPage {
  alignas(64) std::uint64_t posted;
  std::uint64_t awaited;  ///< the task that a kernel last began to wait for
  /// For each slot, the latest of its tasks that has finished.
  alignas(64) std::uint64_t finished[StreamTasks::max_tasks];
};

namespace {

/// Posts a task, or awaits one, or both. A number of 0 stands for none.
struct StreamTaskKernel {
  static constexpr int team_size = 64;  ///< all threads carry out other nodes' accesses meanwhile

  StreamTaskPage* page;
  std::uint64_t posted;
  StreamTasks::Ticket awaited;
  StatusPageHandle status_page;
  const AccessPort* port;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((run(team);))
  }

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void run(const Member& team) const {
    if (team.team_rank() == 0) {
      if (awaited.number != 0)
        Arch::store(&page->awaited, awaited.number, MemoryOrder::Relaxed, MemoryScope::System);
      if (posted != 0) store_release(page->posted, posted);
    }
    if (awaited.number == 0) return;
    team.team_barrier();
    await_progress_thread(status_page, [&](std::uint64_t polls) {
      if (port != nullptr) port->help(polls);
      return poll_flag(&page->finished[awaited.slot]) >= awaited.number;
    });
    acquire_after_polling();
  }
};

std::uint64_t load_acquire(const std::uint64_t& word) {
  return __atomic_load_n(&word, __ATOMIC_ACQUIRE);
}

}  // namespace

void await_background(ContextState& state, std::string_view what, FunctionRef<bool()> is_done) {
  TimeOut time_out;
  for (MpiBackOff back_off; !is_done(); back_off.pause()) {
    state.throw_if_broken();
    const std::uint64_t limit = 2 * state.status().timeout_nanoseconds;
    if (!time_out.has_passed(steady_nanoseconds(), limit)) continue;
    throw Timeout(text(what, ": rank ", state.rank(), " waited ", 1e-9 * static_cast<double>(limit),
                       " s for its earlier calls to end. Every rank must make those calls"));
  }
}

StreamTasks::StreamTasks(ContextState& state)
    : m_state(state),
      m_page(Buffer::pinned(state.platform().gpu, sizeof(StreamTaskPage))),
      m_free_slots(max_tasks) {
  page() = {};
  std::iota(m_free_slots.rbegin(), m_free_slots.rend(), 0);
  Progress::reset(*this);
  state.communicator().progress().leave_in_background(*this);
}

StreamTasks::~StreamTasks() {
  m_state.communicator().progress().recall(*this);
}

StreamTaskPage& StreamTasks::page(bool for_gpu) const {
  return *reinterpret_cast<StreamTaskPage*>(m_page.data(for_gpu));
}

void StreamTasks::launch(const OperationScope& scope, std::uint64_t posted, Ticket awaited) const {
  static const std::string label = "Irida::progress_thread";
  if (m_state.platform().gpu->is_capturing(scope.instance().stream))
    reject(scope.function(), ": a call that involves another node cannot be captured in a graph");
  launch_on_gpu<StreamTaskKernel::team_size>(
      scope.instance(), label, 1,
      StreamTaskKernel{&page(true), posted, awaited, m_state.status_page(),
                       m_state.access_port().device});
}

void StreamTasks::collect_ended() {
  std::vector<Entry> ended;
  {
    const std::scoped_lock lock(m_mutex);
    ended.swap(m_ended);
  }
  for (const Entry& entry : ended) m_free_slots.push_back(entry.ticket.slot);
}

StreamTasks::Ticket StreamTasks::post(const OperationScope& scope, std::shared_ptr<Task> task,
                                      std::uint64_t signature, bool awaits) {
  await_background(m_state, scope.function(), [&] {
    collect_ended();
    return !m_free_slots.empty();
  });
  const Ticket ticket{++m_queued, m_free_slots.back()};
  m_free_slots.pop_back();
  Progress::reset(*task);
  {
    const std::scoped_lock lock(m_mutex);
    m_waiting.push_back({std::move(task), ticket, signature});
  }
  ++m_unfinished;
  m_state.communicator().progress().wake();
  launch(scope, ticket.number, awaits ? ticket : Ticket{});
  return ticket;
}

void StreamTasks::await(const OperationScope& scope, Ticket ticket) {
  if (scope.instance().is_gpu) return launch(scope, 0, ticket);
  store_release(page().awaited, ticket.number);
  await_background(m_state, scope.function(),
                   [&] { return load_acquire(page().finished[ticket.slot]) >= ticket.number; });
}

void StreamTasks::catch_up(ContextState& state, std::string_view what) {
  if (!state.defers_messages()) return;
  const auto& tasks = state.extension<StreamTasks>();
  await_background(state, what, [&] { return tasks.m_started == tasks.m_queued; });
}

bool StreamTasks::step(const Entry& entry) {
  if (!Progress::step(*entry.task, load_acquire(page().awaited) == entry.ticket.number))
    return false;
  try {
    Progress::rethrow(*entry.task);
  } catch (...) {
    m_state.break_in_background(entry.signature);
  }
  if (!m_state.is_broken()) store_release(page().finished[entry.ticket.slot], entry.ticket.number);
  return true;
}

Task::State StreamTasks::advance(bool /*is_awaited*/) {
  if (m_unfinished == 0) return State::Idle;
  // If only the communicator has been abandoned, the next task throws.
  if (m_state.spread_failure() && m_state.is_broken()) return State::Idle;

  const std::uint64_t posted = load_acquire(page().posted);
  if (posted > m_started) {
    const std::scoped_lock lock(m_mutex);
    for (; !m_waiting.empty() && m_waiting.front().ticket.number <= posted; m_waiting.pop_front())
      m_running.push_back(std::move(m_waiting.front()));
  }
  for (auto entry = m_running.begin(); entry != m_running.end();) {
    if (!step(*entry)) {
      ++entry;
      continue;
    }
    const std::scoped_lock lock(m_mutex);
    m_ended.push_back(std::move(*entry));
    entry = m_running.erase(entry);
    --m_unfinished;
  }
  m_started = posted;
  return State::Working;
}

}  // namespace Irida::Impl
