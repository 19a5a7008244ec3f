#include <impl/remote/Irida_AccessServer.hpp>

#include <Host/Irida_Runtime.hpp>
#include <Irida_Error.hpp>
#include <impl/heap/Irida_Translate.hpp>
#include <impl/mpi/Irida_Tags.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <utility>

namespace Irida::Impl {

AccessServer::AccessServer(const ContextState& state)
    : m_state(state), m_comm(state.communicator()) {
  const bool is_on_gpu = state.platform().kind == HeapKind::Device;
  const std::shared_ptr<GpuRuntime> gpu = is_on_gpu ? state.platform().gpu : nullptr;
  m_memory = Buffer::pinned(gpu, desk_count * sizeof(DeskMemory));
  auto* memory = reinterpret_cast<DeskMemory*>(m_memory.data(false));
  for (Desk& desk : m_desks) {
    desk.memory = memory++;
    m_free.push_back(&desk);
  }
  if (is_on_gpu) m_feeder.emplace(gpu, state.view_region().data);
}

template <class T>
T* AccessServer::for_gpu(T* address) const {
  return add_bytes(address, address_of(m_memory.data(true)) - address_of(m_memory.data(false)));
}

std::span<std::byte> AccessServer::Desk::bulk_bytes() const {
  std::byte* first = head().kind == AccessHead::Kind::UnstagedBulk
                         ? bulk().array.data + bulk().first_byte
                         : memory->message.data() + BulkSlot::head_bytes;
  return {first, static_cast<std::size_t>(bulk().bytes)};
}

void AccessServer::listen(Desk& desk) {
  m_listening.push_back(&desk);
  check_mpi(MPI_Irecv(desk.memory->message.data(), max_access_message_bytes, MPI_BYTE,
                      MPI_ANY_SOURCE, Tags::access_request, m_comm.handle(), &desk.request),
            remote_access_caller);
}

void AccessServer::begin(Desk& desk) {
  const AccessHead& head = desk.head();
  desk.jobs = 0;
  // A request to an earlier context, whose communicator MPI has used again, is ignored.
  desk.has_replied = head.context != m_state.identity();
  if (desk.has_replied) return;

  std::byte* heap = m_state.view_region().data;
  BulkAccess& bulk = desk.bulk();
  if (head.kind != AccessHead::Kind::Elements) bulk.array.data = heap + address_of(bulk.array.data);
  if (m_feeder) return give_to_gpu(desk);

  if (head.kind == AccessHead::Kind::Elements) {
    for (Access& access : std::span(desk.accesses(), static_cast<std::size_t>(head.count)))
      access.value = carry_out(heap, access);
  } else if (head.kind == AccessHead::Kind::Bulk) {
    copy_packed_bytes(Workers<false>{0, 1}, bulk.array, bulk.order, bulk.first_byte, bulk.bytes,
                      desk.bulk_bytes().data(), !bulk.is_put);
  } else if (bulk.is_put) {
    check_mpi(MPI_Irecv(desk.bulk_bytes().data(), static_cast<int>(bulk.bytes), MPI_BYTE, desk.rank,
                        Tags::access_payloads[head.number], m_comm.handle(), &desk.request),
              remote_access_caller);
  }
}

void AccessServer::give_to_gpu(Desk& desk) {
  const bool is_bulk = desk.head().kind != AccessHead::Kind::Elements;
  const std::int64_t count = is_bulk ? desk.bulk().bytes : desk.head().count;
  const std::int64_t step = is_bulk ? InboxJob::max_bytes : InboxJob::max_accesses;
  desk.gpu_time_out = {};
  for (std::int64_t first = 0; first < count; first += step) {
    InboxJob& job = desk.memory->jobs[static_cast<std::size_t>(desk.jobs++)];
    job = {.accesses = is_bulk ? nullptr : for_gpu(desk.accesses() + first),
           .bulk = is_bulk ? for_gpu(&desk.bulk()) : nullptr,
           .packed = for_gpu(desk.memory->message.data() + BulkSlot::head_bytes),
           .first = first,
           .count = std::min(step, count - first),
           .is_done = 0};
    m_feeder->publish(for_gpu(&job));  // NOLINT(bugprone-unchecked-optional-access)
  }
}

bool AccessServer::gpu_is_done(Desk& desk) {
  const auto is_done = [&](int job) {
    return poll_flag(&desk.memory->jobs[static_cast<std::size_t>(job)].is_done) != 0;
  };
  while (desk.jobs > 0 && is_done(desk.jobs - 1)) --desk.jobs;
  if (desk.jobs == 0 || !m_feeder) return true;
  m_feeder->advance();
  if (!desk.gpu_time_out.has_passed(steady_nanoseconds(), m_state.status().timeout_nanoseconds))
    return false;
  throw Timeout(text(remote_access_caller, ": the GPU of rank ", m_state.rank(),
                     " has found no room to carry out an access from rank ", desk.rank,
                     ". A kernel that waits must launch no more than resident_teams() teams"));
}

void AccessServer::reply(Desk& desk) {
  std::span<std::byte> bytes;
  if (desk.head().kind == AccessHead::Kind::Elements) {
    bytes = std::as_writable_bytes(
        std::span(desk.accesses(), static_cast<std::size_t>(desk.head().count)));
  } else if (!desk.bulk().is_put) {
    bytes = desk.bulk_bytes();
  }
  desk.has_replied = true;
  check_mpi(MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, desk.rank,
                      Tags::access_replies[desk.head().number], m_comm.handle(), &desk.request),
            remote_access_caller);
}

bool AccessServer::finish(Desk& desk) {
  const auto mpi_is_done = [&] {
    return m_comm.test(desk.request, desk.watch, remote_access_caller, {.rank = desk.rank});
  };
  if (!desk.has_replied) {
    if (!mpi_is_done() || !gpu_is_done(desk)) return false;
    reply(desk);
  }
  return mpi_is_done();
}

bool AccessServer::advance(bool listens) {
  for (; listens && !m_free.empty(); m_free.pop_back()) listen(*m_free.back());
  while (listens && !m_listening.empty()) {
    Desk& desk = *m_listening.front();
    int has_arrived = 0;
    MPI_Status status{};
    check_mpi(MPI_Test(&desk.request, &has_arrived, &status), remote_access_caller);
    if (has_arrived == 0) break;
    m_listening.pop_front();
    m_busy.push_back(&desk);
    desk.rank = status.MPI_SOURCE;
    begin(desk);
    finish(desk);
  }
  if (m_busy.empty()) return false;
  for (std::size_t i = 0; i < m_busy.size();) {
    if (!finish(*m_busy[i])) {
      ++i;
      continue;
    }
    m_free.push_back(std::exchange(m_busy[i], m_busy.back()));
    m_busy.pop_back();
  }
  return true;
}

void AccessServer::shut_down() noexcept {
  // MPI may still be reading or writing the heap.
  if (!m_busy.empty()) never_free(m_state.view_heap());
  for (Desk* desk : std::exchange(m_busy, {}))
    m_comm.leave_pending(desk->request, !desk->has_replied, m_memory.owner);
  for (Desk* desk : std::exchange(m_listening, {}))
    m_comm.leave_pending(desk->request, true, m_memory.owner);
}

}  // namespace Irida::Impl
