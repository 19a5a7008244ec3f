#include <impl/dense/scalars/Irida_HostValues.hpp>

#include <impl/dense/Irida_HostAllToAll.hpp>
#include <impl/dense/scalars/Irida_ValueScope.hpp>
#include <impl/runtime/Irida_Arguments.hpp>
#include <impl/runtime/Irida_TeamChannel.hpp>
#include <impl/util/Irida_Text.hpp>

#include <array>
#include <cstring>
#include <vector>

namespace Irida::Impl {
namespace {

/// Kept between calls, so that a call allocates nothing.
struct ReceivedValues : ContextExtension {
  std::vector<std::byte> bytes;
};

/// Communicator::share_bytes() among peers. A value of a few words takes one handshake, and travels
/// in the cache line of its flag.
const std::byte* share_among_peers(const ValueScope& scope, std::span<const std::byte> mine,
                                   int root) {
  const Workspace& workspace = workspace_of_hosts(scope);
  const int senders = root < 0 ? workspace.peers.size : 1;
  const std::int64_t bytes = std::ssize(mine);
  std::vector<std::byte>& all = scope.state().extension<ReceivedValues>().bytes;
  if (std::ssize(all) < senders * bytes) all.resize(senders * mine.size());

  const SingleThread thread;
  TeamChannel<SingleThread> channel(thread, workspace, 0, scope.call());
  if (!channel.ok()) throw_the_cause_of_failure(scope.state());
  std::int64_t first = 0;
  do {
    const std::int64_t length = min(bytes - first, workspace.staging_bytes);
    std::byte* outbox = channel.outbox(length);
    std::copy_n(mine.begin() + first, length, outbox);
    if (!channel.handshake({outbox, outbox, 0}, length)) throw_the_cause_of_failure(scope.state());
    for (int s = 0; s < senders; ++s)
      std::copy_n(channel.buffers()[root < 0 ? s : root].in, length,
                  all.begin() + s * bytes + first);
    first += length;
  } while (first < bytes);
  return all.data();
}

}  // namespace

const std::string& ValueCall::label() const {
  static const std::array<std::string, 5> labels{"Irida::all_reduce", "Irida::inclusive_scan",
                                                 "Irida::exclusive_scan", "Irida::broadcast",
                                                 "Irida::parallel_reduce"};
  return labels[static_cast<std::size_t>(function)];
}

std::uint64_t ValueCall::hash() const {
  return hash_combine(types, function, identity, root);
}

void ValueCall::describe(std::string& description) const {
  append(description, std::string_view(label()).substr(std::strlen("Irida::")),
         function == ValueFunction::ParallelReduce ? " of " : " of a host value of ", type);
  if (!operation.empty()) describe_operation(description, operation, identity);
  if (function == ValueFunction::Broadcast) append(description, ", root ", root);
}

void share_values(ContextState& state, const ValueCall& call, std::span<const std::byte> mine,
                  FunctionRef<void(const std::byte* all)> use) {
  const Instance none{.exists = false};
  const ValueScope scope(state, none, call, mine);
  const int root = call.function == ValueFunction::Broadcast ? call.root : -1;
  Communicator& comm = state.communicator();
  if (!state.all_are_peers()) {
    const Cargo cargo{mine.data(), mine.size(), root < 0 ? Cargo::all_ranks : root};
    const bool rides = Agreement::fits(cargo, state.size());
    comm.agree(
        scope.call().signature, call.label(), [&](std::string& to) { call.describe(to); }, Ballot{},
        rides ? cargo : Cargo{});
    if (rides) return use(comm.cargo());
  }
  const std::byte* all = nullptr;
  scope.run_in_step(scope.call(), [&] {
    all = state.all_are_peers() ? share_among_peers(scope, mine, root)
                                : comm.share_bytes(mine, root, call.label());
  });
  use(all);
}

}  // namespace Irida::Impl
