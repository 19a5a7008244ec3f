#pragma once

#include <impl/runtime/Irida_OperationScope.hpp>

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace Irida::Impl {

/// The workspace on whose first channel the hosts make handshakes, if all ranks are peers.
const Workspace& workspace_of_hosts(const OperationScope& scope);

/// For a host whose handshake has failed.
void throw_the_cause_of_failure(ContextState& state);

/// An all-to-all of a few integers between the ranks' hosts, for operations that must learn
/// something from the other ranks before they launch. It waits for those hosts, but not for the
/// scope's instance. Among peers, it throws unless all of them are in `call`. Other ranks must
/// have agreed on that before.
void all_to_all_on_hosts(const OperationScope& scope, CallId call, std::span<std::int64_t> receive,
                         std::span<std::int64_t> send);

/// For ranks that are not all peers: throws unless all are in `call`, and returns each one's bytes,
/// which hold until the context's next operation.
const std::byte* all_gather_through_mpi(const OperationScope& scope, CallId call,
                                        std::span<const std::byte> mine);

/// all_to_all_on_hosts() with one Record for each rank: fill `sent`, call run(), and read
/// `received`. The context keeps one of these for each Record, so that a call allocates nothing.
template <class Record>
struct HostRecords : ContextExtension {
  static_assert(alignof(Record) == sizeof(std::int64_t), "a Record travels as whole integers");
  explicit HostRecords(const ContextState& state) : sent(state.size()), received(state.size()) {}

  void run(const OperationScope& scope, CallId call) {
    const std::size_t count = sent.size() * sizeof(Record) / sizeof(std::int64_t);
    all_to_all_on_hosts(scope, call, {reinterpret_cast<std::int64_t*>(received.data()), count},
                        {reinterpret_cast<std::int64_t*>(sent.data()), count});
  }

  /// Sends `mine` to all ranks, and returns what each rank has sent.
  std::span<const Record> all_gather(const OperationScope& scope, CallId call, Record mine) {
    static_assert(sizeof(Record) <= mpi_cargo_bytes_per_rank);
    if (scope.state().all_are_peers()) {
      sent.assign(sent.size(), mine);
      run(scope, call);
    } else {
      std::memcpy(received.data(),
                  all_gather_through_mpi(scope, call, std::as_bytes(std::span(&mine, 1))),
                  received.size() * sizeof(Record));
    }
    return received;
  }

  std::vector<Record> sent, received;
};

/// all_gather() of the context's HostRecords.
template <class Record>
std::span<const Record> all_gather_on_hosts(const OperationScope& scope, CallId call, Record mine) {
  return scope.state().extension<HostRecords<Record>>().all_gather(scope, call, mine);
}

}  // namespace Irida::Impl
