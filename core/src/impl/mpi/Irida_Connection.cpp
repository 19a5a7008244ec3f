#include <impl/mpi/Irida_Connection.hpp>

#include <Host/Irida_Runtime.hpp>
#include <impl/mpi/Irida_Progress.hpp>
#include <impl/mpi/Irida_Tags.hpp>
#include <impl/sync/Irida_TimeOut.hpp>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

namespace Irida::Impl {
namespace {

struct Connections {
  std::mutex mutex;
  std::set<std::shared_ptr<Connection>> open;
  std::vector<std::shared_ptr<Connection>> closed;  ///< but not yet ended
  int finalize_key = MPI_KEYVAL_INVALID;
};

Connections& all_connections() {
  // Never destroyed: at exit, MPI and the GPU's run time may be gone.
  static auto* const connections = new Connections;
  return *connections;
}

}  // namespace

void never_free(const std::shared_ptr<const void>& buffers) {
  static std::mutex mutex;
  static auto* const kept = new std::vector<std::shared_ptr<const void>>;
  const std::scoped_lock lock(mutex);
  kept->push_back(buffers);
}

void Connection::open(MPI_Comm comm) {
  m_comm = comm;
  MPI_Comm_set_errhandler(m_comm, MPI_ERRORS_RETURN);
  Connections& all = all_connections();
  const std::scoped_lock lock(all.mutex);
  if (all.finalize_key == MPI_KEYVAL_INVALID) {
    // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end_all_in_finalize, &all.finalize_key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, all.finalize_key, nullptr);
  }
  std::erase_if(all.closed, [](const auto& closed) { return closed->try_to_end(); });
  all.open.insert(shared_from_this());
}

void Connection::close() {
  if (m_comm == MPI_COMM_NULL) return;
  say_farewell({});
  Connections& all = all_connections();
  const std::scoped_lock lock(all.mutex);
  all.open.erase(shared_from_this());
  all.closed.push_back(shared_from_this());
  std::erase_if(all.closed, [](const auto& closed) { return closed->try_to_end(); });
}

void Connection::add_partner(int rank) noexcept {
  const std::scoped_lock lock(m_mutex);
  if (!m_is_partner[rank]) ++m_partners;
  m_is_partner[rank] = true;
}

void Connection::say_farewell(const std::string& cause) {
  const std::scoped_lock lock(m_mutex);
  if (has_said_farewell()) return;
  // MPI sends a short message at once, even if this rank then stays out of MPI for long.
  constexpr std::size_t max_bytes = 1000;
  m_cause = std::make_shared<std::string>(cause.substr(0, max_bytes));
  m_has_said_farewell = true;
  for (int rank = 0; rank < std::ssize(m_is_partner); ++rank) {
    if (!m_is_partner[rank]) continue;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(m_cause->data(), static_cast<int>(m_cause->size()), MPI_CHAR, rank, Tags::farewell,
              m_comm, &request);
    leave_pending(request, false, m_cause);
  }
}

std::map<int, std::string> Connection::farewells() {
  const std::scoped_lock lock(m_mutex);
  while (m_farewells.size() < m_partners) {
    int arrived = 0;
    MPI_Status status{};
    MPI_Iprobe(MPI_ANY_SOURCE, Tags::farewell, m_comm, &arrived, &status);
    if (arrived == 0) break;
    int bytes = 0;
    MPI_Get_count(&status, MPI_CHAR, &bytes);
    std::string& cause = m_farewells[status.MPI_SOURCE];
    cause.resize(static_cast<std::size_t>(bytes));
    MPI_Recv(cause.data(), bytes, MPI_CHAR, status.MPI_SOURCE, Tags::farewell, m_comm,
             MPI_STATUS_IGNORE);
  }
  return m_farewells;
}

void Connection::leave_pending(MPI_Request request, bool receives,
                               std::shared_ptr<const void> buffers) {
  if (request == MPI_REQUEST_NULL) return;
  const std::scoped_lock lock(m_mutex);
  m_pending.push_back({request, receives, std::move(buffers)});
  test_pending(2);  // more than were added, so that finished ones cannot pile up
}

void Connection::test_pending(std::size_t patience) {
  while (!m_pending.empty() && patience > 0) {
    Pending oldest = std::move(m_pending.front());
    m_pending.pop_front();
    int done = 0;
    if (MPI_Test(&oldest.request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done != 0) continue;
    m_pending.push_back(std::move(oldest));
    --patience;
  }
}

bool Connection::try_to_end() {
  const std::scoped_lock lock(m_mutex);
  test_pending(m_pending.size());
  if (farewells().size() < m_partners) return false;

  // No more messages will come. Those that nobody received are thrown away, which completes the
  // partners' sends. Receives that nothing has matched are cancelled.
  for (;;) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status{};
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, m_comm, &found, &message, &status);
    if (found == 0) break;
    // This would read the View of a call that has failed. Its sender does not wait for it.
    if (status.MPI_TAG == Tags::payload) {
      m_keeps_handle = true;
      continue;
    }
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    bytes = std::max(bytes, 0);  // a message of 2 GiB or more is cut off
    const auto room = std::make_shared<std::vector<char>>(bytes);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Imrecv(room->data(), bytes, MPI_BYTE, &message, &request);
    leave_pending(request, false, room);
  }
  for (Pending& pending : m_pending) {
    if (std::exchange(pending.may_cancel, false)) MPI_Cancel(&pending.request);
  }
  test_pending(m_pending.size());
  if (!m_pending.empty()) return false;

  // The standard calls this collective, but Open MPI and MPICH do not communicate in it.
  if (!m_keeps_handle) MPI_Comm_free(&m_comm);
  if (for_user != MPI_COMM_NULL) MPI_Comm_free(&for_user);
  m_comm = MPI_COMM_NULL;
  return true;
}

int Connection::end_all_in_finalize(MPI_Comm, int, void*, void*) {
  Progress::stop_all();
  Connections& all = all_connections();
  while (!all.open.empty()) std::shared_ptr(*all.open.begin())->close();
  std::uint64_t timeout = 1;
  for (const auto& closed : all.closed) {
    const std::uint64_t own = timeout_in_nanoseconds(closed->timeout_seconds);
    timeout = own == 0 || timeout == 0 ? 0 : std::max(timeout, own);
  }
  for (TimeOut time_out;
       !all.closed.empty() && !time_out.has_passed(steady_nanoseconds(), timeout);) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    std::erase_if(all.closed, [](const auto& closed) { return closed->try_to_end(); });
  }
  return MPI_SUCCESS;
}

}  // namespace Irida::Impl
