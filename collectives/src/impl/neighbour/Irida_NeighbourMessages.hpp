#pragma once

#include <impl/Irida_ContextState.hpp>
#include <impl/internode/Irida_Transport.hpp>
#include <impl/neighbour/Irida_NeighbourJob.hpp>

#include <string>
#include <vector>

namespace Irida::Impl {

/// A plan's traffic with the neighbours that are not peers: in every call, one MPI message to each
/// of them and one from each. Kernels pack and unpack these as they do a peer's inbox.
class NeighbourMessages {
 public:
  /// The message to and from one neighbour. It holds that neighbour's links one after the other,
  /// each with room for the largest fields. Only the used part of the last link is sent.
  struct Route {
    int rank;
    std::int64_t start;       ///< in the outboxes, and in the inboxes
    std::int64_t bytes;       ///< of room for all links
    std::int64_t last_cells;  ///< from `start` to the cells of the last link
    Cells exports;            ///< of the last link
    Cells imports;
  };

  NeighbourMessages(ContextState& state, int tag, std::vector<Route> routes);

  bool empty() const { return m_routes.empty(); }
  std::byte* outboxes(bool for_gpu) const { return m_buffer.data(for_gpu); }
  std::byte* inboxes(bool for_gpu) const { return m_buffer.data(for_gpu) + m_buffer.bytes / 2; }

  /// Starts receiving, and sends what `job` has packed. No kernel may be using the buffer.
  void start(const NeighbourJob& job, const std::string& what);
  /// Waits for the messages. One that is empty, or of the wrong length, breaks the context.
  void finish(const NeighbourJob& job, const std::string& what);
  /// Refuses a call: sends empty messages, and discards the neighbours'. It waits for nothing, and
  /// leaves a call that has begun alone.
  void refuse(const std::string& what);

  /// Makes the neighbours the communicator's partners, once the plan exists on all ranks.
  void add_partners() const noexcept;

 private:
  ContextState& m_state;
  int m_tag;
  std::vector<Route> m_routes;
  Buffer m_buffer;
  Transport m_transport;
};

}  // namespace Irida::Impl
