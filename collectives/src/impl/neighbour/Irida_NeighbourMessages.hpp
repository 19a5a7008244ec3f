#pragma once

#include <impl/Irida_ContextState.hpp>
#include <impl/internode/Irida_OrderedTask.hpp>
#include <impl/internode/Irida_Transport.hpp>
#include <impl/runtime/Irida_Channel.hpp>

#include <memory>
#include <string>
#include <vector>

namespace Irida::Impl {

/// The place of a message in a plan's buffer for MPI.
struct MessageSlot {
  int rank;  ///< the other end
  std::int64_t start;
  std::int64_t room;  ///< a multiple of Transport::unit_bytes
};

/// The messages of one call. A rank's n-th to a neighbour is that neighbour's n-th from the rank.
struct Routes {
  std::vector<MessageSlot> outgoing;
  std::vector<MessageSlot> incoming;

  bool empty() const { return outgoing.empty() && incoming.empty(); }
};

/// What a call sends, as its kernels have left that in pinned memory.
struct MessageSizes {
  virtual ~MessageSizes() = default;
  /// Whether the call takes place.
  virtual bool are_sent() const = 0;
  virtual std::int64_t used_bytes(std::size_t message) const = 0;
};

/// A plan's traffic with the neighbours that are not peers. Kernels pack and unpack its messages as
/// they do a peer's inbox, and check the signature with which each neighbour's first one starts.
class NeighbourMessages {
 public:
  /// Each call uses `all` the routes, or some of them. They must join the same ranks both ways.
  NeighbourMessages(ContextState& state, int tag, Routes all);

  const Routes& all() const { return *m_all; }
  std::byte* buffer(bool for_gpu) const { return m_buffer.data(for_gpu); }

  /// Once the scope's instance gets there, starts receiving, and sends the first used_bytes(n) of
  /// each outgoing message n. With `finishes`, finish() follows at once.
  void start(const OperationScope& scope, CallId call, const Routes& routes,
             FunctionRef<std::int64_t(std::size_t)> used_bytes, bool finishes = false);
  /// The same for all routes, where kernels decide what is sent. So the progress thread may ask
  /// `sizes`, even after the plan is gone.
  void start(const OperationScope& scope, CallId call, std::shared_ptr<const MessageSizes> sizes);
  /// Whether finish() would return at once.
  bool have_arrived();
  /// Makes the instance wait for the messages. An empty one is a refusal, and breaks the context.
  void finish(const OperationScope& scope);
  /// Refuses a call: sends empty messages, and discards the neighbours'. It waits for nothing, and
  /// leaves a call that has begun alone.
  void refuse(const std::string& what);

  /// Makes the neighbours the communicator's partners, once the plan exists on all ranks.
  void add_partners() const noexcept;

 private:
  std::shared_ptr<Transport> make_transport(const Buffer& buffer) const;
  std::shared_ptr<Transport> empty_transport(const OperationScope& scope, CallId call) const;

  ContextState& m_state;
  int m_tag;
  std::shared_ptr<const Routes> m_all;
  Buffer m_buffer;
  std::shared_ptr<Transport> m_transport;  ///< for the calls that are not deferred
  OrderedTask m_task;
};

}  // namespace Irida::Impl
