#include <impl/neighbour/pipes/Irida_MpiMessages.hpp>

#include <impl/mpi/Irida_Tags.hpp>

#include <cstring>
#include <utility>

namespace Irida::Impl {
namespace {

constexpr std::int64_t envelope_header_bytes = sizeof(RecordHeader);
constexpr std::int64_t max_envelope_bytes = envelope_header_bytes + MpiMessages::buffered_bytes;

bool is_short(std::int64_t bytes) {
  return bytes <= MpiMessages::buffered_bytes;
}

/// Calls use(part) for the parts of a payload, of which MPI can count the bytes.
template <class Use>
void for_each_part(std::span<std::byte> payload, const Use& use) {
  constexpr std::size_t max_bytes = 1 << 30;
  for (std::size_t at = 0; at < payload.size(); at += max_bytes)
    use(payload.subspan(at, std::min(max_bytes, payload.size() - at)));
}

}  // namespace

class MpiMessages::Exchange final : public Task {
 public:
  explicit Exchange(MpiMessages& messages) : m_messages(messages) {}

  void prepare(const Halves& halves, const std::string& what) {
    m_halves = halves;
    m_what = &what;
    m_has_started = false;
  }

  State advance(bool is_awaited) override {
    if (!std::exchange(m_has_started, true)) m_messages.post(m_halves, *m_what);
    if (!m_messages.open_envelope(m_halves, *m_what, is_awaited)) return State::Working;
    if (m_messages.m_state.is_broken()) return State::Finished;
    const std::optional<int> to = m_halves.destination;
    const bool is_done = m_messages.m_payloads.advance(is_awaited) == State::Finished &&
                         (!to || m_messages.trim(*to, *m_what, is_awaited));
    return is_done ? State::Finished : State::Working;
  }

 private:
  MpiMessages& m_messages;
  Halves m_halves{};
  const std::string* m_what = nullptr;  ///< the names of the three calls are static
  bool m_has_started = false;
};

MpiMessages::MpiMessages(ContextState& state)
    : m_state(state),
      m_payloads(state, Transport::Traffic::Payload, Tags::payload, 2, m_buffers),
      m_exchange(std::make_shared<Exchange>(*this)),
      m_task(state) {}

MpiMessages::~MpiMessages() {
  if (!mpi_is_running()) return;
  Connection& connection = m_state.communicator().connection();
  connection.leave_pending(m_awaited.request, true, m_awaited.bytes);
  for (const auto& [rank, backlog] : m_backlogs) {
    for (const Envelope& envelope : backlog.envelopes)
      connection.leave_pending(envelope.request, false, envelope.bytes);
  }
}

const Buffer& MpiMessages::staging(bool sends, std::int64_t bytes) {
  Buffer& buffer = (*m_buffers)[(is_short(bytes) ? 0 : 2) + (sends ? 1 : 0)];
  if (is_short(bytes) && buffer.bytes == 0)
    buffer = Buffer::pinned(m_state.platform().gpu, buffered_bytes);
  if (std::cmp_less(buffer.bytes, bytes))
    buffer = m_state.buffer_for_mpi(static_cast<std::size_t>(bytes + bytes / 8));
  return buffer;
}

void MpiMessages::start(const OperationScope& scope, const Halves& halves, CallId call,
                        bool finishes) {
  const std::shared_ptr<Exchange> exchange =
      scope.defers() ? std::make_shared<Exchange>(*this) : m_exchange;
  exchange->prepare(halves, scope.function());
  m_task.start(scope, exchange, call,
               finishes ? OrderedTask::Meanwhile::Nothing : OrderedTask::Meanwhile::Returns);
}

Order MpiMessages::finish(const OperationScope& scope) {
  m_task.finish(scope);
  if (m_task.is_deferred()) return {};
  m_state.throw_if_broken();
  return m_received_order;
}

void MpiMessages::post(const Halves& halves, const std::string& what) {
  MPI_Comm comm = m_state.communicator().handle();
  m_payloads.clear(what);
  if (const std::optional<int> from = halves.source) {
    if (!m_awaited.bytes)
      m_awaited.bytes = std::make_shared<std::vector<std::byte>>(max_envelope_bytes);
    check_mpi(MPI_Irecv(m_awaited.bytes->data(), max_envelope_bytes, MPI_BYTE, *from,
                        Tags::envelope, comm, &m_awaited.request),
              what);
  }
  if (const std::optional<int> to = halves.destination) {
    const std::size_t enclosed = is_short(std::ssize(halves.data)) ? halves.data.size() : 0;
    const auto bytes = std::make_shared<std::vector<std::byte>>(sizeof(RecordHeader) + enclosed);
    std::memcpy(bytes->data(), &halves.header, sizeof(RecordHeader));
    std::ranges::copy(halves.data.first(enclosed), bytes->begin() + envelope_header_bytes);
    Backlog& backlog = m_backlogs[*to];
    Envelope& envelope = backlog.envelopes.emplace_back(Envelope{.bytes = bytes});
    backlog.bytes += std::ssize(*bytes);
    check_mpi(MPI_Isend(bytes->data(), static_cast<int>(bytes->size()), MPI_BYTE, *to,
                        Tags::envelope, comm, &envelope.request),
              what);
    for_each_part(halves.data.subspan(enclosed), [&](Bytes part) { m_payloads.send(part, *to); });
  }
  m_payloads.post();
}

bool MpiMessages::open_envelope(const Halves& halves, const std::string& what, bool is_awaited) {
  if (m_awaited.request == MPI_REQUEST_NULL) return true;
  const int from = halves.source.value_or(0);
  const Awaited awaited{.rank = from,
                        .is_partners_message = true,
                        .needs_all_ranks = false,
                        .counts_time = is_awaited};
  MPI_Status status{};
  if (!m_state.communicator().test(m_awaited.request, m_watch, what, awaited, &status))
    return false;
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  RecordHeader header{};
  std::memcpy(&header, m_awaited.bytes->data(), sizeof(header));
  const std::uint64_t signature = halves.received.signature;
  if (bytes == 0 || header.signature != signature) {
    post_fatal_failure(m_state.status_page(),
                       {Activity::Collective, bytes == 0 ? Fault::Refused : Fault::Disagreed, ~from,
                        signature, header.signature, signature});
    return true;
  }
  std::copy_n(m_awaited.bytes->data() + envelope_header_bytes, bytes - envelope_header_bytes,
              halves.room.begin());
  m_received_order = header.order;
  if (!is_short(std::ssize(halves.room)))
    for_each_part(halves.room, [&](Bytes part) { m_payloads.receive(part, from); });
  return true;
}

bool MpiMessages::trim(int to, const std::string& what, bool is_awaited) {
  Backlog& backlog = m_backlogs[to];
  for (; !backlog.envelopes.empty(); backlog.envelopes.pop_front()) {
    Envelope& oldest = backlog.envelopes.front();
    const bool must_wait = backlog.bytes > max_envelope_bytes;
    const Awaited awaited{.rank = to,
                          .needs_all_ranks = false,
                          .needs_receiver = true,
                          .counts_time = must_wait && is_awaited};
    if (!m_state.communicator().test(oldest.request, m_watch, what, awaited)) return !must_wait;
    backlog.bytes -= std::ssize(*oldest.bytes);
  }
  return true;
}

void MpiMessages::refuse_send(int to, const std::string& what) {
  Communicator& comm = m_state.communicator();
  if (comm.is_abandoned()) return;
  StreamTasks::catch_up(m_state, what);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(nullptr, 0, MPI_BYTE, to, Tags::envelope, comm.handle(), &request);
  comm.connection().leave_pending(request, false, nullptr);
}

void MpiMessages::refuse_receive(int from, const std::string& what) {
  Communicator& comm = m_state.communicator();
  if (comm.is_abandoned()) return;
  StreamTasks::catch_up(m_state, what);
  const Buffer discarded = Buffer::on_host(max_envelope_bytes);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(discarded.data(false), max_envelope_bytes, MPI_BYTE, from, Tags::envelope,
            comm.handle(), &request);
  comm.connection().leave_pending(request, true, discarded.owner);
}

}  // namespace Irida::Impl
