#pragma once

#include <impl/Irida_ContextState.hpp>
#include <impl/internode/Irida_Transport.hpp>
#include <impl/runtime/Irida_Channel.hpp>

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

/// A plan's traffic with the neighbours that are not peers. Kernels pack and unpack its messages as
/// they do a peer's inbox, and check the signature with which each neighbour's first one starts.
class NeighbourMessages {
 public:
  /// Each call uses `all` the routes, or some of them. They must join the same ranks both ways.
  NeighbourMessages(ContextState& state, int tag, Routes all);

  const Routes& all() const { return m_all; }
  std::byte* buffer(bool for_gpu) const { return m_buffer.data(for_gpu); }

  /// Starts receiving, and sends the first used_bytes(n) of each outgoing message n. No kernel may
  /// be using the buffer.
  void start(const Routes& routes, const std::string& what,
             FunctionRef<std::int64_t(std::size_t)> used_bytes);
  /// Whether finish() would return at once.
  bool have_arrived(const std::string& what) const { return m_transport.is_finished(what); }
  /// Waits for the messages. An empty one is a refusal, and breaks the context.
  void finish(const Routes& routes, CallId call, const std::string& what);
  /// Refuses a call: sends empty messages, and discards the neighbours'. It waits for nothing, and
  /// leaves a call that has begun alone.
  void refuse(const std::string& what);

  /// Makes the neighbours the communicator's partners, once the plan exists on all ranks.
  void add_partners() const noexcept;

 private:
  ContextState& m_state;
  int m_tag;
  Routes m_all;
  Buffer m_buffer;
  Transport m_transport;
};

}  // namespace Irida::Impl
