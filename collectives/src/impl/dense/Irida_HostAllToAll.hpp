#pragma once

#include <impl/runtime/Irida_OperationScope.hpp>

#include <cstdint>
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

/// An all-gather in the same manner, of up to mpi_cargo_bytes_per_rank. It throws unless all ranks
/// are in `call`. `meanwhile` may be empty, and must not communicate. Among peers it runs after
/// this rank has sent and before it waits, so that a rank that is a little late delays no other.
void all_gather_on_hosts(const OperationScope& scope, CallId call, std::span<std::byte> all,
                         std::span<const std::byte> mine, FunctionRef<void()> meanwhile);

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
  std::span<const Record> all_gather(const OperationScope& scope, CallId call, Record mine,
                                     FunctionRef<void()> meanwhile = {}) {
    static_assert(sizeof(Record) <= mpi_cargo_bytes_per_rank);
    all_gather_on_hosts(scope, call, std::as_writable_bytes(std::span(received)),
                        std::as_bytes(std::span(&mine, 1)), meanwhile);
    return received;
  }

  std::vector<Record> sent, received;
};

/// all_gather() of the context's HostRecords.
template <class Record>
std::span<const Record> all_gather_on_hosts(const OperationScope& scope, CallId call, Record mine,
                                            FunctionRef<void()> meanwhile = {}) {
  return scope.state().extension<HostRecords<Record>>().all_gather(scope, call, mine, meanwhile);
}

}  // namespace Irida::Impl
