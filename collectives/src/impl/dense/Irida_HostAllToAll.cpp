#include <impl/dense/Irida_HostAllToAll.hpp>

#include <impl/dense/Irida_Call.hpp>

#include <vector>

namespace Irida::Impl {
namespace {

/// The workspace of a GPU's context belongs to its streams, so the hosts have one channel of their
/// own, in the memory that follows the status page.
struct HostWorkspace : ContextExtension {
  explicit HostWorkspace(const ContextState& state) {
    const Region memory = state.host_workspace_memory();
    for (int rank = 0; rank < state.size(); ++rank)
      offsets.push_back((rank - state.rank()) * static_cast<std::ptrdiff_t>(memory.bytes));
    workspace = workspace_among_peers(state);
    workspace.tuning = host_tuning.collectives;
    workspace.peers.offsets = {offsets.data(), nullptr};
    workspace.heap = {};
    workspace.is_hosts_only = true;
    workspace = fit_workspace(workspace, HeapKind::Host, memory, 1);
  }

  std::vector<std::ptrdiff_t> offsets;
  Workspace workspace;
};

}  // namespace

const Workspace& workspace_of_hosts(const OperationScope& scope) {
  ContextState& state = scope.state();
  return state.platform().gpu ? state.extension<HostWorkspace>().workspace
                              : scope.runtime().workspace;
}

void throw_the_cause_of_failure(ContextState& state) {
  // Another thread, or a kernel, may be in the middle of posting the cause.
  idle_until([&] { return state.is_broken(); });
  state.check();
}

void all_to_all_on_hosts(const OperationScope& scope, CallId call, std::span<std::int64_t> receive,
                         std::span<std::int64_t> send) {
  ContextState& state = scope.state();
  if (!state.all_are_peers())
    return state.communicator().all_to_all(receive, send, scope.function());
  const auto array_of = [](std::span<std::int64_t> values) {
    return flat_array<max_view_rank>(reinterpret_cast<std::byte*>(values.data()),
                                     sizeof(std::int64_t), std::ssize(values));
  };
  const Workspace& workspace = workspace_of_hosts(scope);
  CallPlan plan;
  make_plan(plan,
            {.collective = Collective::AllToAll, .out = array_of(receive), .in = array_of(send)},
            workspace);
  plan.call = call;
  run_host_team(workspace, plan, move_step(false), 0, 1);
  state.throw_if_broken();
}

}  // namespace Irida::Impl
