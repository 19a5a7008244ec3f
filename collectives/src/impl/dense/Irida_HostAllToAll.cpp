#include <impl/dense/Irida_HostAllToAll.hpp>

#include <impl/dense/Irida_Call.hpp>
#include <impl/internode/Irida_Patterns.hpp>
#include <impl/mpi/Irida_Tags.hpp>

#include <algorithm>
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

/// The memory for all_to_all_on_hosts() through MPI, which MPI may still use after a time-out.
struct HostMessages : ContextExtension {
  explicit HostMessages(ContextState& state)
      : transport(state, Transport::Traffic::Collective, Tags::counts, 0, memory) {}

  std::shared_ptr<std::vector<std::byte>> memory = std::make_shared<std::vector<std::byte>>();
  Transport transport;
};

void all_to_all_through_mpi(const OperationScope& scope, Bytes receive, Bytes send) {
  ContextState& state = scope.state();
  auto& [memory, transport] = state.extension<HostMessages>();
  transport.clear(scope.function());
  const std::size_t part = send.size() / static_cast<std::size_t>(state.size());
  const auto part_bytes = static_cast<std::int64_t>(part);
  memory->resize(2 * send.size() + Patterns::scratch_bytes(state.size(), part_bytes));
  std::byte* outgoing = memory->data();
  std::byte* incoming = std::ranges::copy(send, outgoing).out;
  std::byte* scratch = std::ranges::copy(send, incoming).out;
  Patterns(transport, state.extension<Network>().singles, part_bytes,
           Patterns::are_short(state.size(), part_bytes) ? scratch : nullptr)
      .all_to_all([&](int to) { return Bytes(outgoing + to * part, part); },
                  [&](int from) { return Bytes(incoming + from * part, part); });
  Progress::start(transport);
  state.communicator().progress().finish(transport);
  std::copy_n(incoming, receive.size(), receive.begin());
}

}  // namespace

void all_gather_on_hosts(const OperationScope& scope, CallId call, std::span<std::byte> all,
                         std::span<const std::byte> mine, FunctionRef<void()> meanwhile) {
  ContextState& state = scope.state();
  if (!state.all_are_peers()) {
    if (meanwhile) meanwhile();
    Communicator& comm = state.communicator();
    comm.agree(
        call.signature, scope.function(), [&](std::string& to) { scope.calls().quote(call, to); },
        Ballot{}, Cargo{mine.data(), mine.size()});
    std::copy_n(comm.cargo(), all.size(), all.begin());
    return;
  }
  // A bare handshake, since planning a collective would take as long again.
  const SingleThread thread;
  TeamChannel channel(thread, workspace_of_hosts(scope), 0, call);
  if (!channel.ok()) throw_the_cause_of_failure(state);
  std::ranges::copy(mine, channel.staging(1));
  channel.post_staging();
  if (meanwhile) meanwhile();
  if (!channel.wait_for_staging()) throw_the_cause_of_failure(state);
  for (int rank = 0; rank < state.size(); ++rank)
    std::copy_n(channel.buffers()[rank].in, mine.size(), &all[rank * mine.size()]);
  state.throw_if_broken();
}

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
  if (!state.all_are_peers()) {
    return scope.run_in_step(call, [&] {
      all_to_all_through_mpi(scope, std::as_writable_bytes(receive), std::as_writable_bytes(send));
    });
  }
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
