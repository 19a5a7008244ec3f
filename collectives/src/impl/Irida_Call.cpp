#include <impl/Irida_Call.hpp>

#include <impl/Irida_Text.hpp>
#include <impl/Irida_Validation.hpp>

#include <algorithm>
#include <array>

namespace Irida::Impl {
namespace {

/// Enough to fill any link, and it leaves half of an H100 or more to other kernels.
constexpr int max_gpu_lanes = 64;

/// "Irida::all_reduce" for Auto, and else as in "Irida::all_reduce::two_shot".
const std::string& name_of(Collective collective, Algorithm algorithm) {
  constexpr auto collectives = static_cast<std::size_t>(Collective::Scatter) + 1;
  constexpr auto algorithms = static_cast<std::size_t>(Algorithm::Spinlock) + 1;
  static const auto names = [] {
    std::array<std::array<std::string, algorithms>, collectives> table;
    for (std::size_t c = 0; c < collectives; ++c) {
      table[c][0] = text("Irida::", to_string(static_cast<Collective>(c)));
      for (std::size_t a = 1; a < algorithms; ++a) {
        table[c][a] = text(table[c][0], "::", to_string(static_cast<Algorithm>(a)));
      }
    }
    return table;
  }();
  return names[static_cast<std::size_t>(collective)][static_cast<std::size_t>(algorithm)];
}

}  // namespace

CollectiveState::CollectiveState(const ContextState& state) {
  const HeapKind kind = state.platform().kind;
  const int widest = state.peers().widest_league;
  if (!state.all_are_peers()) {
    // It has no memory: plans need it only for the rank, the size and the heap.
    space = lay_out_workspace(state, kind, 1,
                              static_cast<std::int64_t>(state.settings().workspace_bytes));
    return;
  }
  space = fit_workspace(state, kind, state.workspace(),
                        kind == HeapKind::Host ? widest : std::min(widest, max_gpu_lanes));
  if (kind == HeapKind::Host) return;

  const Region scratch = state.board_scratch();
  board_space = fit_workspace(state, HeapKind::Host, scratch, 1);
  for (int rank = 0; rank < state.size(); ++rank) {
    board_offsets.push_back((rank - state.rank()) * static_cast<std::ptrdiff_t>(scratch.bytes));
  }
  board_space.peers.offsets = {board_offsets.data(), nullptr};
  board_space.heap = {};
}

CollectiveState& CollectiveState::of(ContextState& state) {
  return *static_cast<CollectiveState*>(
      state.attachment([](const ContextState& owner) -> std::shared_ptr<void> {
        return std::make_shared<CollectiveState>(owner);
      }));
}

int teams_for(const ContextState& state, int lanes, const CollectiveConfig& config) {
  // A GPU has no more lanes than fit, and a host launch is clamped to its instance.
  const int fitting = state.platform().gpu ? lanes : std::min(lanes, state.peers().resident_teams);
  return config.teams > 0 ? std::min(config.teams, fitting) : fitting;
}

Call::Scope::Scope(CollectiveState& shared, const std::string& function)
    : m_shared(shared), m_profiled(Kokkos::Tools::profileLibraryLoaded()) {
  if (shared.busy.exchange(true, std::memory_order_acquire)) {
    throw Error(function +
                ": another thread is in a collective on this context; give each thread "
                "a context of its own");
  }
  if (m_profiled) Kokkos::Profiling::pushRegion(function);
}

Call::Scope::~Scope() {
  if (m_profiled) Kokkos::Profiling::popRegion();
  m_shared.busy.store(false, std::memory_order_release);
}

Call::Call(ContextState& state, const Instance& instance, const CallRequest& request,
           const CallNames& names)
    : m_state(state),
      m_shared(CollectiveState::of(state)),
      m_instance(instance),
      m_request(request),
      m_names(names),
      m_scope(m_shared, function()) {
  ++m_shared.calls;
  if (state.has_failed()) {
    try {
      state.check();
    } catch (const Error& error) {
      if (!state.is_broken()) withdraw(error.what());
      throw;
    }
  }
  validate();
  leave_note();
}

void Call::validate() {
  const Workspace& space = m_shared.space;
  const Verdict verdict = check_request(m_request, space.rank, space.peers.size, space.has_atomics);
  if (verdict.problem != Problem::None)
    refuse(explain(verdict, m_request, m_names, space.peers.size));

  make_plan(m_plan, m_request, space, m_shared.refusals, m_shared.calls);
  const bool may_be_in_place = m_plan.in_place && m_request.collective != Collective::AllToAllV;
  if (m_plan.in.present && m_plan.out.present && !may_be_in_place &&
      spans_meet(m_request.in, m_request.out) && overlap(m_request.in, m_request.out)) {
    refuse(text("the views", describe_labels(m_names),
                " overlap, but not as in a call in place; pass views that are disjoint"));
  }
  if (m_plan.schedule.tile == 0) {
    refuse(text("elements of ", m_plan.element_bytes, " bytes do not fit in the ",
                format_bytes(space.slot_bytes),
                " that a team stages; make the element's parts a dimension of the view"));
  }
}

void Call::refuse(const std::string& reason) {
  withdraw(reason);
  throw InvalidArgument(text(function(), " on rank ", m_state.rank(), ": ", reason));
}

void Call::withdraw(const std::string& reason) {
  if (m_state.all_are_peers()) {
    ++m_shared.refusals;
    publish(m_state.status().refused_call, m_shared.calls);
  } else if (Communicator& comm = m_state.communicator(); !comm.agree(0, function())) {
    // The others are waiting to hear what this rank did. Its own error says more than theirs.
    comm.describe_disagreement(0, "a call that it refused (" + reason + ")", function());
  }
}

void Call::leave_note() const {
  auto& notes = m_state.status().notes;
  CallNote& note = notes[m_plan.call.signature % notes.size()];
  if (note.signature == m_plan.call.signature) return;
  const std::size_t length = description().copy(note.words.data(), note.words.size() - 1);
  note.words[length] = '\0';
  note.signature = m_plan.call.signature;
}

// Calls share the lanes, so one on another instance must wait for the last. The mark that it waits
// for is made late for the default stream, which is sure to exist still, and at once for others.
// While a graph is captured nothing runs, and ordering its replays is up to the user.
void Call::wait_for_earlier_calls() {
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
  if (m_shared.last_stream == default_stream) gpu->mark(default_stream);
  // Also on what seems the same stream: a new one may have got a destroyed one's handle.
  gpu->await_mark(m_instance.stream);
}

void Call::note_gpu_launch() {
  if (m_captured) return;
  if (m_instance.stream != m_state.platform().default_stream)
    m_state.platform().gpu->mark(m_instance.stream);
  m_shared.gpu_is_running = true;
  m_shared.last_stream = m_instance.stream;
}

void Call::check() const {
  if (m_state.is_broken()) m_state.check(describe_labels(m_names));
}

const std::string& Call::function() const {
  return name_of(m_request.collective, Algorithm::Auto);
}
const std::string& Call::label() const {
  return name_of(m_request.collective, m_plan.schedule.algorithm);
}
std::string Call::description() const {
  return describe(m_request, m_names, m_state.rank());
}
int Call::teams() const {
  return teams_for(m_state, m_plan.schedule.lanes, m_request.config);
}

}  // namespace Irida::Impl
