#pragma once

// How send and receive reach a rank that is not a peer.
//
// Each message starts with an *envelope* in host memory, which has a RecordHeader. A short message
// travels inside it, and the sender does not wait for MPI to deliver it. A long one follows as a
// *payload* of its own. An empty envelope is a refusal.

#include <impl/Irida_ContextState.hpp>
#include <impl/internode/Irida_Transport.hpp>
#include <impl/neighbour/pipes/Irida_Pipe.hpp>

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace Irida::Impl {

class MpiMessages {
 public:
  /// The longest message that is short, and what a rank may have on the way to each other.
  static constexpr std::int64_t buffered_bytes = 64 << 10;

  explicit MpiMessages(ContextState& state) : m_state(state) {}
  MpiMessages(const MpiMessages&) = delete;
  MpiMessages& operator=(const MpiMessages&) = delete;
  ~MpiMessages();

  /// Memory in which kernels can pack a message of `bytes` to send, or unpack one that has been
  /// received. For a short one, the host can reach it too. It may throw OutOfMemory.
  const Buffer& staging(bool sends, std::int64_t bytes);

  /// Starts sending `data`, which the host must be able to read if it is short. If it is long, it
  /// must stay unchanged until finish().
  void send(int to, const RecordHeader& header, std::span<std::byte> data, const std::string& what);
  /// Starts receiving. A short message goes to its staging(), and a long one to `room`.
  void receive(int from, std::span<std::byte> room, const std::string& what);
  /// Waits for those two. Returns the order of the message that has been received, if any. Throws,
  /// and breaks the context, unless that belongs to `call`.
  Order finish(CallId call, const std::string& what);

  void refuse_send(int to);
  void refuse_receive(int from);

 private:
  struct Envelope {
    MPI_Request request = MPI_REQUEST_NULL;
    std::shared_ptr<std::vector<std::byte>> bytes;
  };
  /// The envelopes to one rank that MPI has not finished with.
  struct Backlog {
    std::deque<Envelope> envelopes;
    std::int64_t bytes = 0;
  };

  Order open_envelope(CallId call, const std::string& what);
  /// Forgets the envelopes that are done, and waits until at most `max_bytes` remain.
  void trim(int to, std::int64_t max_bytes, const std::string& what);
  Transport& payloads();

  ContextState& m_state;
  std::map<int, Backlog> m_backlogs;
  /// The staging buffers: of short messages and of long ones, each to receive and to send.
  std::shared_ptr<std::array<Buffer, 4>> m_buffers = std::make_shared<std::array<Buffer, 4>>();
  std::optional<Transport> m_payloads;
  Envelope m_awaited;
  std::optional<int> m_source;       ///< of the receive that has been started
  std::optional<int> m_destination;  ///< and of the send
};

}  // namespace Irida::Impl
