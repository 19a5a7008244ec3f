#include <impl/runtime/Irida_OperationScope.hpp>

#include <impl/util/Irida_Text.hpp>

namespace Irida::Impl {

RuntimeState::RuntimeState(const ContextState& state)
    : calls(state.status()), stream_order(state.platform()) {
  const HeapKind kind = state.platform().kind;
  Workspace blank = workspace_among_peers(state);
  workspace = among_peers =
      fit_workspace(blank, kind, state.workspace(), state.peers().max_channels);
  if (state.all_are_peers()) return;
  blank.peers = state.peer_table();
  blank.rank = state.rank();
  workspace = lay_out_workspace(blank, kind, 1,
                                static_cast<std::int64_t>(state.settings().workspace_bytes));
}

RuntimeState& RuntimeState::of(ContextState& state) {
  return state.extension<RuntimeState>();
}

OperationScope::OperationScope(ContextState& state, const Instance& instance,
                               const std::string& function, Ranks ranks)
    : m_state(state),
      m_runtime(RuntimeState::of(state)),
      m_instance(instance),
      m_function(function),
      m_ranks(ranks) {
  m_runtime.calls.begin_call();
  if (!state.has_failed()) return;
  try {
    state.check();
  } catch (const Error& error) {
    if (!state.is_broken()) announce_refusal(error.what());
    throw;
  }
}

void OperationScope::validate(FunctionRef<void()> check, FunctionRef<void()> announce) {
  try {
    // Kokkos lets an MI300A's host access device memory. But that need not hold for a peer's
    // memory, and the protocols on a device heap are those of a GPU.
    const HeapKind out_of_reach = m_instance.is_gpu ? HeapKind::Host : HeapKind::Device;
    if (m_state.platform().kind == out_of_reach)
      reject(
          "the execution space cannot access the context's heap; use a context in its memory "
          "space");
    check();
  } catch (const InvalidArgument& reason) {
    announce ? announce() : announce_refusal(reason.what());
    reject(m_function, " on rank ", m_state.rank(), ": ", reason.what());
  }
}

void OperationScope::announce_refusal(const std::string& reason) {
  if (m_state.all_are_peers() || m_ranks == Ranks::Neighbours)
    return m_runtime.calls.post_refusal();
  // Ranks that are not all peers begin each call by comparing signatures through MPI. This rank
  // joins that with a signature that no call has, so the others throw Disagreement.
  try {
    m_state.communicator().agree(0, m_function, [&](std::string& description) {
      append(description, "a call that it refused (", reason, ')');
    });
  } catch (const Disagreement&) {
    return;  // the caller throws the reason, which says more
  }
}

}  // namespace Irida::Impl
