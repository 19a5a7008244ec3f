#include <impl/remote/Irida_AccessClient.hpp>

#include <impl/heap/Irida_Translate.hpp>
#include <impl/mpi/Irida_Tags.hpp>

#include <algorithm>
#include <cstring>
#include <utility>

namespace Irida::Impl {
namespace {

constexpr std::size_t element_reply_bytes = AccessHead::max_count * sizeof(Access);
constexpr std::size_t element_message_bytes = sizeof(AccessHead) + element_reply_bytes;

}  // namespace

OwnedQueue::OwnedQueue(const std::shared_ptr<GpuRuntime>& gpu, int shift, bool is_for_copies) {
  const std::size_t count = std::size_t{1} << shift;
  const std::size_t bulk_bytes = is_for_copies ? count * sizeof(BulkSlot) : 0;
  m_slots = Buffer::pinned(gpu, bulk_bytes + count * sizeof(AccessSlot));
  std::memset(m_slots.data(false) + bulk_bytes, 0, count * sizeof(AccessSlot));

  // The tickets have a cache line of their own.
  constexpr std::size_t words_before_turns = 16;
  const std::size_t counter_bytes = (words_before_turns + count) * sizeof(std::uint64_t);
  m_counters = gpu ? Buffer::on_gpu(gpu, counter_bytes) : Buffer::on_host(counter_bytes);
  if (gpu) {
    gpu->zero(m_counters.data(true), counter_bytes);
  } else {
    std::memset(m_counters.data(false), 0, counter_bytes);
  }

  const auto queue_for = [&](bool for_gpu) {
    auto* counters = reinterpret_cast<std::uint64_t*>(m_counters.data(for_gpu));
    std::byte* slots = m_slots.data(for_gpu);
    return AccessQueue{.tickets = counters,
                       .turns = counters + words_before_turns,
                       .slots = reinterpret_cast<AccessSlot*>(slots + bulk_bytes),
                       .bulk_slots = is_for_copies ? reinterpret_cast<BulkSlot*>(slots) : nullptr,
                       .shift = shift};
  };
  m_for_host = queue_for(false);
  m_for_requesters = queue_for(gpu != nullptr);
}

AccessClient::AccessClient(const ContextState& state)
    : m_state(state),
      m_comm(state.communicator()),
      m_requests(Tags::access_replies.count),
      m_filling(static_cast<std::size_t>(state.size())) {
  for (Request& request : m_requests) {
    request.number = static_cast<int>(m_unused.size());
    m_unused.push_back(&request);
  }
}

const AccessQueue& AccessClient::add_queue(const std::shared_ptr<GpuRuntime>& gpu, int shift,
                                           bool is_for_copies) {
  return m_queues.emplace_back(gpu, shift, is_for_copies).for_requesters();
}

AccessClient::Request* AccessClient::open_request() {
  m_comm.require_usable(remote_access_caller);
  if (m_unused.empty()) return nullptr;
  Request* request = m_in_flight.emplace_back(m_unused.back());
  m_unused.pop_back();
  request->tickets.clear();
  request->bulk_access.reset();
  return request;
}

void AccessClient::collect_elements(OwnedQueue& queue) {
  const std::size_t first_new = m_in_flight.size();
  for (; queue.next().is_posted(); queue.take()) {
    const int rank = queue.next().access().rank;
    Request*& request = m_filling[static_cast<std::size_t>(rank)];
    if (request == nullptr || std::ssize(request->tickets) == AccessHead::max_count)
      request = open_request();
    if (request == nullptr) break;
    request->rank = rank;
    request->tickets.push_back(queue.next());
  }
  for (Request* request : std::span(m_in_flight).subspan(first_new)) {
    m_filling[static_cast<std::size_t>(request->rank)] = nullptr;
    send_elements(*request);
  }
}

void AccessClient::collect_copies(OwnedQueue& queue) {
  for (; queue.next().is_posted(); queue.take()) {
    Request* request = open_request();
    if (request == nullptr) return;
    request->tickets.push_back(queue.next());
    request->memory = queue.slots().owner;
    send_bulk_access(*request, 0);
  }
}

void AccessClient::send_elements(Request& request) {
  if (request.elements.bytes == 0)
    request.elements = Buffer::on_host(element_message_bytes + element_reply_bytes);
  request.memory = request.elements.owner;
  std::byte* message = request.elements.data(false);
  auto* head = new (message) AccessHead{m_state.identity(), AccessHead::Kind::Elements,
                                        static_cast<int>(request.tickets.size()), request.number};
  auto* end = reinterpret_cast<Access*>(head + 1);
  for (const AccessTicket& ticket : request.tickets) *end++ = ticket.access();
  send(request, {message, reinterpret_cast<std::byte*>(end)},
       {message + element_message_bytes, element_reply_bytes});
}

void AccessClient::send_bulk_access(Request& request, int index) {
  BulkSlot& slot = request.tickets.front().bulk();
  const bool is_staged = slot.unstaged == nullptr;
  auto* head = new (&slot.head[0]) AccessHead{
      m_state.identity(), is_staged ? AccessHead::Kind::Bulk : AccessHead::Kind::UnstagedBulk, 1,
      request.number};
  BulkAccess& access = *new (head + 1) BulkAccess(slot.accesses[index]);
  access.array.data = add_bytes(access.array.data, -address_of(m_state.view_region().data));
  request.rank = access.rank;
  request.bulk_access = index;

  const std::span bytes(is_staged ? &slot.data[0] : slot.unstaged,
                        static_cast<std::size_t>(access.bytes));
  const std::size_t enclosed = access.is_put && is_staged ? bytes.size() : 0;
  send(request, {&slot.head[0], BulkSlot::head_bytes + enclosed},
       access.is_put ? bytes.first(0) : bytes);
  if (access.is_put && !is_staged)
    check_mpi(
        MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, request.rank,
                  Tags::access_payloads[request.number], m_comm.handle(), &request.sends.back()),
        remote_access_caller);
}

void AccessClient::send(Request& request, std::span<std::byte> message,
                        std::span<std::byte> reply) {
  check_mpi(MPI_Isend(message.data(), static_cast<int>(message.size()), MPI_BYTE, request.rank,
                      Tags::access_request, m_comm.handle(), &request.sends.front()),
            remote_access_caller);
  check_mpi(MPI_Irecv(reply.data(), static_cast<int>(reply.size()), MPI_BYTE, request.rank,
                      Tags::access_replies[request.number], m_comm.handle(), &request.reply),
            remote_access_caller);
}

bool AccessClient::finish(Request& request) {
  if (!m_comm.test(request.reply, request.watch, remote_access_caller,
                   {.rank = request.rank, .is_partners_message = true}))
    return false;
  for (MPI_Request& send : request.sends) {
    if (!m_comm.test(send, request.watch, remote_access_caller, {.rank = request.rank}))
      return false;
  }

  if (!request.bulk_access) {
    const auto* answered =
        reinterpret_cast<const Access*>(request.elements.data(false) + element_message_bytes);
    for (const AccessTicket& ticket : request.tickets) ticket.access().value = answered++->value;
  } else if (const int next = *request.bulk_access + 1;
             next < request.tickets.front().bulk().count) {
    send_bulk_access(request, next);
    return false;
  }
  for (const AccessTicket& ticket : request.tickets) ticket.answer();
  return true;
}

bool AccessClient::advance() {
  for (OwnedQueue& queue : m_queues) {
    if (queue.is_for_copies()) {
      collect_copies(queue);
    } else {
      collect_elements(queue);
    }
  }
  if (m_in_flight.empty()) return false;
  m_comm.require_usable(remote_access_caller);
  for (std::size_t i = 0; i < m_in_flight.size();) {
    if (!finish(*m_in_flight[i])) {
      ++i;
      continue;
    }
    m_unused.push_back(std::exchange(m_in_flight[i], m_in_flight.back()));
    m_in_flight.pop_back();
  }
  return true;
}

void AccessClient::shut_down() noexcept {
  // A request that was never received must not reach a later communicator.
  if (!m_in_flight.empty()) m_comm.connection().keep_handle();
  for (Request* request : std::exchange(m_in_flight, {})) {
    m_comm.leave_pending(request->reply, true, request->memory);
    for (MPI_Request& send : request->sends) m_comm.leave_pending(send, false, request->memory);
  }
}

}  // namespace Irida::Impl
