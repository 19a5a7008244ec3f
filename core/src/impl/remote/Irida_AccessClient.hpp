#pragma once

#include <impl/Irida_ContextState.hpp>
#include <impl/remote/Irida_AccessMessage.hpp>

#include <array>
#include <deque>
#include <optional>
#include <vector>

namespace Irida::Impl {

/// An AccessQueue with its memory.
class OwnedQueue {
 public:
  /// For the kernels of `gpu`, or for host code if that is null.
  OwnedQueue(const std::shared_ptr<GpuRuntime>& gpu, int shift, bool is_for_copies);

  const AccessQueue& for_requesters() const { return m_for_requesters; }
  bool is_for_copies() const { return m_for_host.bulk_slots != nullptr; }
  const Buffer& slots() const { return m_slots; }

  /// The oldest request that has not been taken. It may not be posted yet.
  AccessTicket next() const { return {m_for_host, m_taken}; }
  void take() { ++m_taken; }

 private:
  Buffer m_slots;
  Buffer m_counters;
  AccessQueue m_for_host;
  AccessQueue m_for_requesters;
  std::uint64_t m_taken = 0;
};

/// The sending side of remote access. It takes the kernels' requests from their queues, sends those
/// for one rank together, and hands the replies back.
class AccessClient {
 public:
  explicit AccessClient(const ContextState& state);

  /// Adds a queue; see OwnedQueue.
  const AccessQueue& add_queue(const std::shared_ptr<GpuRuntime>& gpu, int shift,
                               bool is_for_copies);

  /// Returns whether anything is under way.
  bool advance();
  /// Gives up the requests in flight.
  void shut_down() noexcept;

 private:
  /// One message and its reply.
  struct Request {
    int number = 0;
    int rank = 0;
    std::vector<AccessTicket> tickets;
    std::optional<int> bulk_access;  ///< which of its BulkSlot's accesses it is, if it is one
    Buffer elements;                 ///< the message and the reply, for accesses to elements
    std::shared_ptr<const void> memory;
    MPI_Request reply = MPI_REQUEST_NULL;
    std::array<MPI_Request, 2> sends = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    Watch watch;
  };

  /// Null if as many as possible are in flight.
  Request* open_request();
  void collect_elements(OwnedQueue& queue);
  void collect_copies(OwnedQueue& queue);
  void send_elements(Request& request);
  void send_bulk_access(Request& request, int index);
  void send(Request& request, std::span<std::byte> message, std::span<std::byte> reply);
  /// Returns whether the request has been answered.
  bool finish(Request& request);

  const ContextState& m_state;
  Communicator& m_comm;
  std::deque<OwnedQueue> m_queues;
  std::vector<Request> m_requests;
  std::vector<Request*> m_unused;
  std::vector<Request*> m_in_flight;
  std::vector<Request*> m_filling;  ///< by rank: the request to which accesses are being added
};

}  // namespace Irida::Impl
