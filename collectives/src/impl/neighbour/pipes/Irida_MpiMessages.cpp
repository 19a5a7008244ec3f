#include <impl/neighbour/pipes/Irida_MpiMessages.hpp>

#include <impl/neighbour/Irida_NeighbourPlan.hpp>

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

Transport& MpiMessages::payloads() {
  if (!m_payloads) m_payloads.emplace(m_state.communicator(), payload_tag, 1, m_buffers);
  return *m_payloads;
}

void MpiMessages::send(int to, const RecordHeader& header, std::span<std::byte> data,
                       const std::string& what) {
  Communicator& comm = m_state.communicator();
  comm.require_usable(what);
  const std::size_t enclosed = is_short(std::ssize(data)) ? data.size() : 0;
  const auto bytes = std::make_shared<std::vector<std::byte>>(sizeof(header) + enclosed);
  std::memcpy(bytes->data(), &header, sizeof(header));
  std::ranges::copy(data.first(enclosed), bytes->begin() + envelope_header_bytes);
  Backlog& backlog = m_backlogs[to];
  Envelope& envelope = backlog.envelopes.emplace_back(Envelope{.bytes = bytes});
  backlog.bytes += std::ssize(*bytes);
  check_mpi(MPI_Isend(bytes->data(), static_cast<int>(bytes->size()), MPI_BYTE, to, envelope_tag,
                      comm.handle(), &envelope.request),
            what);
  for_each_part(data.subspan(enclosed), [&](std::span<std::byte> part) {
    payloads().send(part, {comm.handle(), to, to}, what);
  });
  m_destination = to;
}

void MpiMessages::receive(int from, std::span<std::byte> room, const std::string& what) {
  Communicator& comm = m_state.communicator();
  comm.require_usable(what);
  if (!m_awaited.bytes)
    m_awaited.bytes = std::make_shared<std::vector<std::byte>>(max_envelope_bytes);
  check_mpi(MPI_Irecv(m_awaited.bytes->data(), max_envelope_bytes, MPI_BYTE, from, envelope_tag,
                      comm.handle(), &m_awaited.request),
            what);
  m_source = from;
  if (is_short(std::ssize(room))) return;
  for_each_part(room, [&](std::span<std::byte> part) {
    payloads().receive(part, {comm.handle(), from, from}, what);
  });
}

Order MpiMessages::finish(CallId call, const std::string& what) {
  const Order order = m_source ? open_envelope(call, what) : Order{};
  if (m_payloads) {
    m_payloads->wait_for_neighbours(what, [](std::int64_t) {});
    m_payloads->wait_for_own_messages(what, true);
  }
  if (m_destination) trim(*m_destination, max_envelope_bytes, what);
  m_source = m_destination = std::nullopt;
  return order;
}

Order MpiMessages::open_envelope(CallId call, const std::string& what) {
  const int from = m_source.value_or(0);
  const MPI_Status status = m_state.communicator().await(
      m_awaited.request, what,
      {.rank = from, .is_partners_message = true, .needs_all_ranks = false});
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  RecordHeader header{};
  std::memcpy(&header, m_awaited.bytes->data(), sizeof(header));
  if (bytes == 0 || header.signature != call.signature) {
    post_fatal_failure(m_state.status_page(),
                       {Activity::Collective, bytes == 0 ? Fault::Refused : Fault::Disagreed, ~from,
                        call.signature, header.signature, call.signature});
    m_state.check();
  }
  const std::int64_t enclosed = bytes - envelope_header_bytes;
  if (enclosed > 0)
    std::copy_n(m_awaited.bytes->data() + envelope_header_bytes, enclosed,
                staging(false, enclosed).data(false));
  return header.order;
}

void MpiMessages::trim(int to, std::int64_t max_bytes, const std::string& what) {
  Backlog& backlog = m_backlogs[to];
  while (!backlog.envelopes.empty()) {
    Envelope& oldest = backlog.envelopes.front();
    if (backlog.bytes > max_bytes)
      m_state.communicator().await(oldest.request, what,
                                   {.rank = to, .needs_all_ranks = false, .needs_receiver = true});
    int done = 0;
    check_mpi(MPI_Test(&oldest.request, &done, MPI_STATUS_IGNORE), what);
    if (done == 0) return;
    backlog.bytes -= std::ssize(*oldest.bytes);
    backlog.envelopes.pop_front();
  }
}

void MpiMessages::refuse_send(int to) {
  Communicator& comm = m_state.communicator();
  if (comm.is_abandoned()) return;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(nullptr, 0, MPI_BYTE, to, envelope_tag, comm.handle(), &request);
  comm.connection().leave_pending(request, false, nullptr);
}

void MpiMessages::refuse_receive(int from) {
  Communicator& comm = m_state.communicator();
  if (comm.is_abandoned()) return;
  const Buffer discarded = Buffer::on_host(max_envelope_bytes);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(discarded.data(false), max_envelope_bytes, MPI_BYTE, from, envelope_tag, comm.handle(),
            &request);
  comm.connection().leave_pending(request, true, discarded.owner);
}

}  // namespace Irida::Impl
