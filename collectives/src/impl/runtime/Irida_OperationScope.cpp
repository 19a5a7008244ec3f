#include <impl/runtime/Irida_OperationScope.hpp>

#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <utility>

namespace Irida::Impl {

CollectiveState::CollectiveState(const ContextState& state) {
  note.reserve(2 * sizeof(CallDescription));
  const HeapKind kind = state.platform().kind;
  Workspace blank = workspace_among_peers(state);
  workspace = among_peers =
      fit_workspace(blank, kind, state.workspace(), state.peers().max_channels);
  if (!state.all_are_peers()) {
    blank.peers = state.peer_table();
    blank.rank = state.rank();
    workspace = lay_out_workspace(blank, kind, 1,
                                  static_cast<std::int64_t>(state.settings().workspace_bytes));
    return;
  }
  if (kind == HeapKind::Host) return;

  const Region scratch = state.host_workspace_memory();
  blank.tuning = host_tuning.collectives;
  host_workspace = fit_workspace(blank, HeapKind::Host, scratch, 1);
  for (int rank = 0; rank < state.size(); ++rank) {
    host_offsets.push_back((rank - state.rank()) * static_cast<std::ptrdiff_t>(scratch.bytes));
  }
  host_workspace.peers.offsets = {host_offsets.data(), nullptr};
  host_workspace.heap = {};
}

CollectiveState& CollectiveState::of(ContextState& state) {
  return state.extension<CollectiveState>();
}

Turn::Scope::Scope(const ContextState& context, CollectiveState& state, const std::string& function)
    : shared(state), profiled(Kokkos::Tools::profileLibraryLoaded()) {
  enter(function);
  if (profiled) Kokkos::Profiling::pushRegion(function);
  if (context.status_page().trace.host == nullptr) return;
  span = context.span_name(function);
  begin_span(context.status_page(), SingleThread{}, TraceMark::calling_thread, span);
}

void Turn::Scope::enter(const std::string& function) {
  if (shared.busy.exchange(true, std::memory_order_acquire)) {
    throw Error(function +
                ": another thread is in a collective on this context; give each thread "
                "a context of its own");
  }
  lent = false;
}

Turn::Scope::~Scope() {
  end_span(shared.workspace.status_page, SingleThread{}, TraceMark::calling_thread, span);
  if (profiled) Kokkos::Profiling::popRegion();
  if (!lent) shared.busy.store(false, std::memory_order_release);
}

Turn::Turn(ContextState& state, const Instance& instance, const std::string& function, Reach reach)
    : m_state(state),
      m_shared(CollectiveState::of(state)),
      m_instance(instance),
      m_function(function),
      m_scope(state, m_shared, function),
      m_reach(reach) {
  ++m_shared.calls;
  if (!state.has_failed()) return;
  try {
    state.check();
  } catch (const Error& error) {
    if (!state.is_broken()) withdraw(error.what());
    throw;
  }
}

const char* Turn::problem_with_instance() const {
  if (m_state.platform().kind != (m_instance.is_gpu ? HeapKind::Host : HeapKind::Device))
    return nullptr;
  return "the execution space cannot access the context's heap; use a context in its memory space";
}

void Turn::refuse(const std::string& reason) {
  withdraw(reason);
  throw InvalidArgument(text(function(), " on rank ", m_state.rank(), ": ", reason));
}

void Turn::withdraw(const std::string& reason) {
  if (m_state.all_are_peers() || m_reach == Reach::Neighbours) {
    ++m_shared.refusals;
    store_release(m_state.status().refused_call, m_shared.calls);
    return;
  }
  // The others are waiting to hear what this rank did.
  try {
    m_state.communicator().agree(0, function(), [&](std::string& words) {
      append(words, "a call that it refused (", reason, ')');
    });
  } catch (const Disagreement&) {
    return;  // its own error says more than theirs
  }
}

void Turn::exchange_words(CallId call, std::span<std::int64_t> receive,
                          std::span<std::int64_t> send) const {
  if (!m_state.all_are_peers()) return m_state.communicator().all_to_all(receive, send, function());
  const auto array = [](std::span<std::int64_t> values) {
    return StridedArray<max_view_rank>{reinterpret_cast<std::byte*>(values.data()),
                                       sizeof(std::int64_t),
                                       1,
                                       {static_cast<std::int64_t>(values.size())},
                                       {sizeof(std::int64_t)}};
  };
  const Workspace& workspace =
      m_state.platform().gpu ? m_shared.host_workspace : m_shared.workspace;
  CallPlan plan;
  make_plan(plan,
            CallRequest{Collective::AllToAll, array(receive), array(send), 0, 0, {}, 0, 0, false},
            workspace, 0, 0);
  plan.call = call;
  run_on_calling_thread(workspace, plan, move_step(false), 0, 1);
  if (m_state.is_broken()) m_state.check();
}

// Calls share the channels, so one on another instance must wait for the last. The mark that it
// waits for is made late for the default stream, which is sure to exist still, and at once for
// others. While a graph is captured nothing runs, and ordering its replays is up to the user.
void Turn::wait_for_earlier_calls() {
  GpuRuntime* gpu = m_state.platform().gpu.get();
  if (gpu == nullptr) return;
  if (!m_instance.is_gpu) {
    if (std::exchange(m_shared.gpu_is_running, false)) gpu->synchronize();
    return;
  }
  void* default_stream = m_state.platform().default_stream;
  const bool switches = m_shared.gpu_is_running && m_shared.last_stream != m_instance.stream;
  if (!switches && m_instance.stream == default_stream) return;
  m_captured = gpu->is_capturing(m_instance.stream);
  if (m_captured || !m_shared.gpu_is_running) return;
  if (m_shared.last_stream == default_stream) gpu->record_event(default_stream);
  // Also on what seems the same stream: a new one may have got a destroyed one's handle.
  gpu->wait_event(m_instance.stream);
}

void Turn::note_gpu_launch() {
  if (m_captured) return;
  if (m_instance.stream != m_state.platform().default_stream)
    m_state.platform().gpu->record_event(m_instance.stream);
  m_shared.gpu_is_running = true;
  m_shared.last_stream = m_instance.stream;
}

}  // namespace Irida::Impl
