#include <impl/internode/Irida_Transport.hpp>

#include <impl/mpi/Irida_Environment.hpp>

#include <utility>

namespace Irida::Impl {

Transport::~Transport() {
  if (!mpi_is_running()) return;
  for (const Operation& op : m_operations)
    m_comm.connection().leave_pending(op.request, op.receives, m_buffers);
  if (m_unit != MPI_DATATYPE_NULL) MPI_Type_free(&m_unit);
}

Transport::Operation& Transport::add(std::span<std::byte> data, int rank, bool receives,
                                     const std::string& what) {
  m_comm.require_usable(what);
  const bool is_long = !std::in_range<int>(data.size());
  if (is_long && m_unit == MPI_DATATYPE_NULL) {
    check_mpi(MPI_Type_contiguous(unit_bytes, MPI_BYTE, &m_unit), what);
    check_mpi(MPI_Type_commit(&m_unit), what);
  }
  const auto count = static_cast<int>(is_long ? data.size() / unit_bytes : data.size());
  m_operations.push_back({MPI_REQUEST_NULL, rank, receives, is_long ? m_unit : MPI_BYTE, count});
  return m_operations.back();
}

void Transport::send(std::span<std::byte> data, MpiAddress to, const std::string& what) {
  Operation& op = add(data, to.rank, false, what);
  check_mpi(MPI_Isend(data.data(), op.count, op.type, to.index, m_tag, to.comm, &op.request), what);
}

void Transport::receive(std::span<std::byte> room, MpiAddress from, const std::string& what) {
  Operation& op = add(room, from.rank, true, what);
  check_mpi(MPI_Irecv(room.data(), op.count, op.type, from.index, m_tag, from.comm, &op.request),
            what);
}

void Transport::broadcast(std::span<std::byte> data, int root, MPI_Comm comm,
                          const std::string& what) {
  Operation& op = add(data, -1, false, what);
  check_mpi(MPI_Ibcast(data.data(), op.count, op.type, root, comm, &op.request), what);
}

void Transport::all_gather(std::byte* all, std::span<std::byte> mine, MPI_Comm comm,
                           const std::string& what) {
  Operation& op = add(mine, -1, false, what);
  check_mpi(
      MPI_Iallgather(mine.data(), op.count, op.type, all, op.count, op.type, comm, &op.request),
      what);
}

void Transport::wait(const std::string& what) {
  m_comm.require_usable(what);
  for (Operation& op : m_operations) m_comm.await(op.request, what, {.rank = op.rank});
  m_operations.clear();
}

bool Transport::is_finished(const std::string& what) const {
  bool all_are_done = true;
  for (const Operation& op : m_operations) {
    int done = 0;
    check_mpi(MPI_Request_get_status(op.request, &done, MPI_STATUS_IGNORE), what);
    if (done == 0 && op.receives && m_comm.connection().farewells().contains(op.rank)) return true;
    all_are_done = all_are_done && done != 0;
  }
  return all_are_done;
}

void Transport::wait_for_neighbours(const std::string& what,
                                    FunctionRef<void(std::int64_t bytes)> on_receive) {
  m_comm.require_usable(what);
  for (Operation& op : m_operations) {
    if (!op.receives) continue;
    const MPI_Status status = m_comm.await(
        op.request, what, {.rank = op.rank, .is_partners_message = true, .needs_all_ranks = false});
    MPI_Count bytes = 0;
    MPI_Get_elements_x(&status, op.type, &bytes);
    on_receive(bytes);
  }
}

void Transport::wait_for_own_messages(const std::string& what, bool needs_receivers) {
  for (Operation& op : m_operations)
    m_comm.await(op.request, what,
                 {.rank = op.rank, .needs_all_ranks = false, .needs_receiver = needs_receivers});
  m_operations.clear();
}

}  // namespace Irida::Impl
