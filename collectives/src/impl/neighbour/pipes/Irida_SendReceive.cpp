// One send, receive or send_receive, on the host.

#include <Irida_SendReceive.hpp>

#include <impl/neighbour/Irida_NeighbourPlan.hpp>
#include <impl/neighbour/pipes/Irida_MessageJob.hpp>
#include <impl/neighbour/pipes/Irida_MpiMessages.hpp>
#include <impl/neighbour/pipes/Irida_PipeLaunch.hpp>
#include <impl/util/Irida_Text.hpp>

#include <map>
#include <mutex>
#include <utility>

namespace Irida::Impl {
namespace {

/// How ContextState::peer_buffers() are laid out. The part for each peer is a row of pipes. Each
/// has the SenderEnd of a pipe to that peer, and then the ReceiverEnd and the ring of one from it.
struct PeerPipes {
  explicit PeerPipes(const ContextState& state)
      : bytes_per_peer(static_cast<std::int64_t>(state.peer_buffers().bytes) /
                       state.peers().size()),
        count(static_cast<int>(std::clamp<std::int64_t>(
            bytes_per_peer / (128 << 10), 1, state.platform().tuning().pipes.max_pipes))),
        pitch(round_down<std::int64_t>(bytes_per_peer / count, alignof(SenderEnd))),
        max_record_bytes(round_down<std::int64_t>(
            (pitch - std::int64_t{sizeof(SenderEnd) + sizeof(ReceiverEnd)}) / (records + 1),
            sizeof(RecordHeader))),
        promised_bytes(std::min(MpiMessages::buffered_bytes,
                                static_cast<std::int64_t>(state.settings().workspace_bytes) / 32 /
                                    state.peers().size())) {}

  static constexpr int records = 3;  ///< of the largest size that a ring holds
  std::int64_t bytes_per_peer;
  int count;
  std::int64_t pitch;
  std::int64_t max_record_bytes;
  std::int64_t promised_bytes;  ///< what the manual says is buffered; the first ring holds more
};

/// What a context keeps for its messages.
class Messenger : public ContextExtension {
 public:
  explicit Messenger(ContextState& state) : pipes(state), by_mpi(state), m_state(state) {}

  /// The sends to `rank`, or the receives from it.
  const std::shared_ptr<CallSequence>& calls(bool sends, int rank) {
    const std::scoped_lock lock(m_mutex);  // this comes before the context's lock
    std::shared_ptr<CallSequence>& sequence = m_calls[{sends, rank}];
    if (sequence) return sequence;
    CallSequence::RefuseByMpi refuse;
    if (!m_state.is_peer(rank))
      refuse = [this, sends, rank](const std::string& function, const std::string&) {
        sends ? by_mpi.refuse_send(rank, function) : by_mpi.refuse_receive(rank, function);
      };
    const std::uint64_t pair =
        sends ? hash_combine(1, m_state.rank(), rank) : hash_combine(1, rank, m_state.rank());
    return sequence = std::make_shared<CallSequence>(m_state.status(), pair, std::move(refuse));
  }

  PeerPipes pipes;
  MpiMessages by_mpi;

 private:
  ContextState& m_state;
  std::mutex m_mutex;
  std::map<std::pair<bool, int>, std::shared_ptr<CallSequence>> m_calls;
};

/// The receiving or the sending half of a call.
struct MessageHalf {
  const MessageView* view = nullptr;  ///< null if there is none
  /// Null if there is none, or its rank is out of range.
  const std::shared_ptr<CallSequence>* calls = nullptr;
  CallId call{};

  std::int64_t bytes() const { return view->array.size() * view->array.element_bytes; }
  bool uses_mpi() const { return calls != nullptr && (*calls)->uses_mpi(); }
  bool uses_pipes() const { return calls != nullptr && !uses_mpi(); }
};

MessageSide side_of(const MessageHalf& half, Order order) {
  const StridedArray<max_view_rank>& array = half.view->array;
  MessageSide side{};
  side.array = array;
  for (const Order each : {Order::LastFastest, Order::FirstFastest})
    side.is_dense[static_cast<int>(each)] = array.is_dense(each);
  side.order = order;
  side.call = half.call;
  side.first.rank = half.view->rank;
  return side;
}

/// Cuts a side into about `wanted` equal tiles, each of at most `max_bytes`.
void cut_into_tiles(MessageSide& side, std::int64_t wanted, std::int64_t max_bytes) {
  // Multiples of 16 elements keep the tiles aligned.
  std::int64_t max_elements = std::max<std::int64_t>(max_bytes / side.array.element_bytes, 1);
  const std::int64_t multiple = max_elements >= 64 ? 16 : 1;
  max_elements = round_down(max_elements, multiple);
  const std::int64_t elements = std::max<std::int64_t>(side.array.size(), 1);
  const std::int64_t tiles = std::max(wanted, divide_up(elements, max_elements));
  side.tile_elements = tiles == 1 ? elements : round_up(divide_up(elements, tiles), multiple);
  side.first.tiles = divide_up(elements, side.tile_elements);
}

class MessageCall {
 public:
  /// `first` is the half whose sequence the scope gets.
  MessageCall(ContextState& state, const Instance& instance, const std::string& function,
              MessageHalf& received, MessageHalf& sent, MessageHalf& first)
      : m_scope(state, instance, function, first.calls),
        m_messenger(state.extension<Messenger>()),
        m_received(received),
        m_sent(sent) {
    MessageHalf& second = &first == &sent ? received : sent;
    if (second.calls != nullptr) m_scope.join(*second.calls);
    m_scope.validate([&] { check_arguments(); });
    first.call = m_scope.begin(hash_of_message(first), [&] {
      return hash_combine(second.view != nullptr ? hash_of_message(second) : 0,
                          sent.view != nullptr ? m_scope.hash_contents(sent.view->array) : 0);
    });
    if (second.calls != nullptr) second.call = (*second.calls)->next(hash_of_message(second));
    for (const MessageHalf* half : {&received, &sent}) {
      if (half->calls == nullptr) continue;
      (*half->calls)->post_description(half->call, [&](std::string& description) {
        append(description, half == &sent ? "send of " : "receive of ", half->view->array.extents(),
               ' ', half->view->type);
      });
    }
    m_scope.run_in_step(first.call, [&] { run(first.call); });
  }

 private:
  ContextState& state() const { return m_scope.state(); }

  void check_arguments() {
    const std::int64_t buffered = m_messenger.pipes.promised_bytes;
    for (const MessageHalf* half : {&m_received, &m_sent}) {
      if (half->view == nullptr) continue;
      const MessageView& view = *half->view;
      if (half->calls == nullptr)
        reject("rank ", view.rank, " is out of range; the context has ", state().size(), " ranks");
      if (view.array.is_unallocated()) reject("the View \"", view.label(), "\" has no memory");
      if (view.array.element_bytes > buffered / 4)
        reject("an element has ", view.array.element_bytes, " bytes, and the limit is ",
               buffered / 4, "; send it as a View of its parts");
      if (half->bytes() > calling_thread_bytes) m_scope.instance().require_outside_kernel();
      if (half->uses_mpi() && !goes_straight(*half))
        m_messenger.by_mpi.staging(half == &m_sent, half->bytes());
    }
    if (m_sent.view == nullptr) return;
    const bool receives_own = m_received.view != nullptr && m_received.view->rank == state().rank();
    if (m_sent.view->rank == state().rank() && !receives_own && m_sent.bytes() > buffered)
      reject("a message of ", m_sent.bytes(),
             " bytes to this rank itself would wait for ever, since ", buffered,
             " are buffered; use send_receive");
    if (m_received.view != nullptr && overlap(m_received.view->array, m_sent.view->array))
      reject("the Views \"", m_received.view->label(), "\" and \"", m_sent.view->label(),
             "\" overlap");
  }

  /// Dimensions of extent 1 do not count.
  std::uint64_t hash_of_message(const MessageHalf& half) const {
    std::uint64_t hash = hash_combine(state().identity(), half.view->type_hash);
    for (const std::int64_t extent : half.view->array.extents()) {
      if (extent != 1) hash = hash_combine(hash, extent);
    }
    return hash;
  }

  /// The order in which this rank would send the View. A rank that defers its messages must know
  /// beforehand in which they arrive, so all then use that of a GPU's default layout.
  Order order_of(const MessageHalf& half) const {
    return half.uses_mpi() && state().defers_messages() ? Order::FirstFastest
                                                        : half.view->array.natural_order();
  }

  /// Whether MPI reads or writes the user's View itself.
  bool goes_straight(const MessageHalf& half) const {
    const StridedArray<max_view_rank>& array = half.view->array;
    return half.bytes() > MpiMessages::buffered_bytes && array.is_dense(order_of(half)) &&
           (!m_scope.instance().is_gpu || state().mpi_reaches_gpu());
  }

  std::span<std::byte> memory_for_mpi(const MessageHalf& half) const {
    return {goes_straight(half)
                ? half.view->array.data
                : m_messenger.by_mpi.staging(&half == &m_sent, half.bytes()).data(false),
            static_cast<std::size_t>(half.bytes())};
  }

  void run(CallId call) {
    MpiMessages& by_mpi = m_messenger.by_mpi;
    const bool uses_mpi = m_received.uses_mpi() || m_sent.uses_mpi();
    const bool uses_pipes = m_received.uses_pipes() || m_sent.uses_pipes();
    m_scope.before_launches();
    const Order sent_order = m_sent.view != nullptr ? order_of(m_sent) : Order{};
    MpiMessages::Halves halves{};
    if (m_received.uses_mpi()) {
      halves.source = m_received.view->rank;
      halves.room = memory_for_mpi(m_received);
      halves.received = m_received.call;
    }
    if (m_sent.uses_mpi()) {
      if (!goes_straight(m_sent)) copy_with_staging(m_sent, sent_order, true);
      halves.destination = m_sent.view->rank;
      halves.data = memory_for_mpi(m_sent);
      halves.header = {m_sent.call.signature, sent_order};
    }
    if (uses_mpi) by_mpi.start(m_scope, halves, call, !uses_pipes);
    if (uses_pipes) exchange_with_peers(sent_order);

    Order order = uses_mpi ? by_mpi.finish(m_scope) : Order{};
    if (m_received.uses_mpi()) {
      if (m_scope.defers()) order = order_of(m_received);
      const StridedArray<max_view_rank>& array = m_received.view->array;
      // What has gone straight into a View of another layout must be taken out again.
      const bool is_misplaced = goes_straight(m_received) && !array.is_dense(order);
      if (is_misplaced) copy_with_staging(m_received, array.natural_order(), true);
      if (is_misplaced || !goes_straight(m_received)) copy_with_staging(m_received, order, false);
    }
    m_scope.after_launches();
  }

  void copy_with_staging(const MessageHalf& half, Order order, bool packs) const {
    MessageJob job{};
    job.workspace = m_scope.runtime().among_peers;
    job.buffer =
        m_messenger.by_mpi.staging(&half == &m_sent, half.bytes()).data(m_scope.instance().is_gpu);
    job.packs = packs;
    MessageSide& side = job.sides[static_cast<int>(Role::Local)] = side_of(half, order);
    cut_into_tiles(side, 1, state().platform().tuning().pipes.tile_bytes);
    side.streams = 1;
    launch_pipes(m_scope, job, side.first.tiles, half.bytes());
  }

  void exchange_with_peers(Order sent_order) const {
    const PeerPipes& pipes = m_messenger.pipes;
    MessageJob job{};
    job.workspace = m_scope.runtime().among_peers;
    std::int64_t bytes = 0;
    for (const Role role : {Role::Receive, Role::Send}) {
      const MessageHalf& half = role == Role::Send ? m_sent : m_received;
      if (!half.uses_pipes()) continue;
      bytes += half.bytes();
      MessageSide& side = job.sides[static_cast<int>(role)] = side_of(half, sent_order);
      constexpr std::int64_t min_bytes_per_pipe = 16 << 10;
      const auto wanted =
          std::clamp<std::int64_t>(half.bytes() / min_bytes_per_pipe, 1, pipes.count);
      constexpr std::int64_t header_bytes = sizeof(RecordHeader);
      cut_into_tiles(side, wanted, pipes.max_record_bytes - header_bytes);
      side.streams = static_cast<int>(std::min(wanted, side.first.tiles));
      side.pipe_pitch = pipes.pitch;

      Stream& stream = side.first;
      stream.other = code_of(state(), stream.rank);
      std::byte* buffers = state().peer_buffers().data;
      std::byte* here = buffers + stream.other * pipes.bytes_per_peer;
      std::byte* there =
          on_peer(state(), stream.rank, buffers + state().peers().index * pipes.bytes_per_peer);
      if (role == Role::Receive) std::swap(here, there);
      stream.sender = reinterpret_cast<SenderEnd*>(here);
      stream.receiver = reinterpret_cast<ReceiverEnd*>(there + sizeof(SenderEnd));
      stream.ring_bytes = PeerPipes::records * pipes.max_record_bytes;
      stream.record_bytes =
          header_bytes + align_up(side.tile_elements * side.array.element_bytes, header_bytes);
      stream.tile_step = side.streams;
    }
    const int teams = std::max(job.streams(Role::Receive), job.streams(Role::Send));
    launch_pipes(m_scope, job, teams, teams > 1 ? bytes : 0);
  }

  OperationScope m_scope;
  Messenger& m_messenger;
  const MessageHalf& m_received;
  const MessageHalf& m_sent;
};

}  // namespace

void exchange_messages(ContextState& state, const Instance& instance,
                       const std::optional<MessageView>& received,
                       const std::optional<MessageView>& sent) {
  static const std::string send = "Irida::send", receive = "Irida::receive",
                           both = "Irida::send_receive";
  const std::string& only = sent ? send : receive;
  const std::string& function = sent && received ? both : only;
  const auto half_of = [&](const std::optional<MessageView>& view, bool sends) -> MessageHalf {
    if (!view || view->rank == MPI_PROC_NULL) return {};
    if (view->rank < 0 || view->rank >= state.size()) return {&*view};
    return {&*view, &state.extension<Messenger>().calls(sends, view->rank)};
  };
  MessageHalf in = half_of(received, false);
  MessageHalf out = half_of(sent, true);
  // The scope must know if either half uses MPI.
  MessageHalf& first = out.calls == nullptr || in.uses_mpi() ? in : out;
  if (first.calls != nullptr) {
    const MessageCall call(state, instance, function, in, out, first);
  } else if (const MessageView* view = in.view != nullptr ? in.view : out.view) {
    reject(function, " on rank ", state.rank(), ": rank ", view->rank,
           " is out of range; the context has ", state.size(), " ranks");
  }
}

}  // namespace Irida::Impl
