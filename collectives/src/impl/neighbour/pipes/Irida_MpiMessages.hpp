#pragma once

// How send and receive reach a rank that is not a peer.
//
// Each message starts with an *envelope* in host memory, which has a RecordHeader. A short message
// travels inside it, and the sender does not wait for MPI to deliver it. A long one follows as a
// *payload* of its own. An empty envelope is a refusal.
//
// A payload is received only once its envelope has been found right. Any other stays where it is
// for ever, since its sender has thrown, and may have freed the View.

#include <impl/Irida_ContextState.hpp>
#include <impl/internode/Irida_OrderedTask.hpp>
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

  explicit MpiMessages(ContextState& state);
  MpiMessages(const MpiMessages&) = delete;
  MpiMessages& operator=(const MpiMessages&) = delete;
  ~MpiMessages();

  /// Memory in which kernels can pack a message of `bytes` to send, or unpack one that has been
  /// received. For a short one, the host can reach it too. It may throw OutOfMemory.
  const Buffer& staging(bool sends, std::int64_t bytes);

  /// The halves of one call. The memory of a short message must be within the host's reach.
  struct Halves {
    std::optional<int> source, destination;
    Bytes room, data;
    RecordHeader header;  ///< of the message that is sent
    CallId received;
  };

  /// Once the scope's instance gets there, starts them. With `finishes`, finish() follows at once.
  void start(const OperationScope& scope, const Halves& halves, CallId call, bool finishes);
  /// Makes the instance wait for them. A message that belongs to another call breaks the context.
  /// Returns the order of the one that has been received, if the scope does not defer.
  Order finish(const OperationScope& scope);

  void refuse_send(int to, const std::string& what);
  void refuse_receive(int from, const std::string& what);

 private:
  class Exchange;

  struct Envelope {
    MPI_Request request = MPI_REQUEST_NULL;
    std::shared_ptr<std::vector<std::byte>> bytes;
  };
  /// The envelopes to one rank that MPI has not finished with.
  struct Backlog {
    std::deque<Envelope> envelopes;
    std::int64_t bytes = 0;
  };

  // One Exchange at a time calls these.
  void post(const Halves& halves, const std::string& what);
  /// These two return false if they must be called again.
  bool open_envelope(const Halves& halves, const std::string& what, bool is_awaited);
  /// Forgets the envelopes that are done, until so few remain that the sender may go on.
  bool trim(int to, const std::string& what, bool is_awaited);

  ContextState& m_state;
  std::map<int, Backlog> m_backlogs;
  /// The staging buffers: of short messages and of long ones, each to receive and to send.
  std::shared_ptr<std::array<Buffer, 4>> m_buffers = std::make_shared<std::array<Buffer, 4>>();
  Transport m_payloads;
  Envelope m_awaited;
  Watch m_watch;
  Order m_received_order{};
  std::shared_ptr<Exchange> m_exchange;  ///< for the calls that are not deferred
  OrderedTask m_task;
};

}  // namespace Irida::Impl
