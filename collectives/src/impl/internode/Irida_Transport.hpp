#pragma once

#include <impl/Irida_ContextState.hpp>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace Irida::Impl {

using Bytes = std::span<std::byte>;

/// A schedule of MPI messages, and of the host's work between them. The data of all collectives,
/// plans and messages between ranks that are not peers goes through one, or rides with an
/// Agreement.
///
/// The steps are written down first, and are then taken in their order as the task advances. More
/// may be added until it has finished. If
/// messages are left unfinished, `buffers`, which owns their memory, is kept until they are done.
class Transport : public Task {
 public:
  /// MPI counts in an int, so a message of 2 GiB or more must be a multiple of this size.
  static constexpr std::int64_t unit_bytes = 64;

  enum class Traffic {
    Collective,  ///< it needs all ranks, and has at most mpi_window messages in flight
    Plan,        ///< it needs only its partners, whose empty message is a refusal
    Payload      ///< it needs only its partners, and its sends need their receivers to stay
  };

  /// It has room for `steps` steps, so that a call allocates nothing.
  Transport(ContextState& state, Traffic traffic, int tag, std::size_t steps,
            std::shared_ptr<const void> buffers);
  ~Transport() override;

  /// Starts a new schedule, once the last has ended. `what` names the caller in errors, and
  /// `signature` is that of its call.
  void clear(const std::string& what, std::uint64_t signature = 0);

  void send(Bytes data, int rank) { m_steps.push_back({Kind::Send, data, nullptr, rank}); }
  /// The message may be shorter than `room`.
  void receive(Bytes room, int rank) { m_steps.push_back({Kind::Receive, room, nullptr, rank}); }
  /// In host memory.
  void copy(Bytes to, const std::byte* from);
  /// The later steps wait until all messages so far are done.
  void end_round() { m_steps.push_back({Kind::EndRound}); }
  /// Ends the round, and then calls work().
  void work_after_round();

  /// If set, it is called before the first step is taken, and can add steps.
  std::function<void(Transport&)> on_start;

  /// Takes the steps that wait for nothing.
  void post();
  /// A refusal ends it, and breaks the context.
  State advance(bool is_awaited) override;
  /// Whether waiting for a task that has not ended would soon throw, since a sender has refused or
  /// left.
  bool is_hopeless() const;

 private:
  enum class Kind { Send, Receive, Copy, EndRound, Work };
  struct Step {
    Kind kind;
    Bytes bytes = {};
    const std::byte* source = nullptr;  ///< of a copy
    int rank = -1;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  virtual void work() {}
  void start(Step& message);
  bool test(Step& message, bool is_awaited);

  ContextState& m_state;
  Communicator& m_comm;
  Traffic m_traffic;
  int m_tag;
  std::shared_ptr<const void> m_buffers;
  MPI_Datatype m_unit = MPI_DATATYPE_NULL;  ///< of unit_bytes; made for the first long message

  std::string m_what;
  std::uint64_t m_signature = 0;
  std::vector<Step> m_steps;
  bool m_has_started = false;
  std::size_t m_taken = 0;  ///< how many steps have been taken
  std::size_t m_done = 0;   ///< and how many of those are known to be done
  int m_in_flight = 0;
  int m_refuser = -1;
  Watch m_watch;
};

}  // namespace Irida::Impl
