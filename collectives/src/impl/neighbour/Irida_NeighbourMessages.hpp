#pragma once

#include <impl/heap/Irida_Buffer.hpp>
#include <impl/neighbour/Irida_NeighbourJob.hpp>

#include <mpi.h>

#include <cstdint>
#include <string>
#include <vector>

namespace Irida::Impl {

class ContextState;

/// The one MPI message each way between a plan and each neighbour that is not a peer.
class NeighbourMessages {
 public:
  /// A message holds a neighbour's links one after the other, and ends with the cells of the last.
  struct Route {
    int rank;
    std::int64_t start;       ///< in either half of the buffer
    std::int64_t bytes;       ///< of room
    std::int64_t last_cells;  ///< how far those are from `start`
    Cells exports;            ///< of the last link
    Cells imports;
  };

  NeighbourMessages(ContextState& state, int tag, std::vector<Route> routes);
  NeighbourMessages(const NeighbourMessages&) = delete;
  NeighbourMessages& operator=(const NeighbourMessages&) = delete;
  ~NeighbourMessages();

  bool empty() const { return m_routes.empty(); }
  std::byte* outboxes(bool for_gpu) const { return m_buffer.data(for_gpu); }
  std::byte* inboxes(bool for_gpu) const { return m_buffer.data(for_gpu) + m_buffer.bytes() / 2; }

  /// Sends what the job has packed, and starts receiving. No kernel may be using the buffer.
  void start(const NeighbourJob& job, const std::string& what);
  /// Waits for both. A message of another length than the job's breaks the context.
  void finish(const NeighbourJob& job, bool on_host, const std::string& what);
  /// In place of those two, sends empty messages, by which neighbours know that this rank refused.
  void decline(const std::string& what);
  /// The same on a broken context: once, and without waiting.
  void give_up(const std::string& what);

 private:
  void post(const NeighbourJob* job, const std::string& what);
  /// Returns how many units came from route `index`.
  int await(std::size_t index, const std::string& what);

  ContextState& m_state;
  int m_tag;
  std::vector<Route> m_routes;
  Buffer m_buffer;
  MPI_Datatype m_unit = MPI_DATATYPE_NULL;
  std::vector<MPI_Request> m_requests;  ///< a receive and a send for each route
};

}  // namespace Irida::Impl
