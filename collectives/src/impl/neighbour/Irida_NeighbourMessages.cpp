#include <impl/neighbour/Irida_NeighbourMessages.hpp>

#include <Host/Irida_Runtime.hpp>
#include <Irida_Error.hpp>
#include <impl/Irida_ContextState.hpp>
#include <impl/runtime/Irida_Channel.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <limits>
#include <utility>

namespace Irida::Impl {
namespace {

/// MPI counts these, so that a message can have more than 2^31 bytes.
constexpr std::int64_t unit_bytes = sizeof(Signal);

int units_of(const NeighbourMessages::Route& route, const NeighbourJob& job, bool sent) {
  const Cells& cells = sent == job.scatters ? route.imports : route.exports;
  return static_cast<int>(
      divide_up(route.last_cells + cells.padded() * job.cell_bytes, unit_bytes));
}

void blame(const NeighbourJob& job, Fault fault, int other) {
  post_fatal_failure(job.workspace.status_page,
                     {Activity::Collective, fault, other, 0, 0, job.call.signature});
}

/// Blames a neighbour whose flags, as they stand now, show that it is not in this call. The inboxes
/// of the `silent` ranks hold nothing to go by.
void blame_by_flags(const NeighbourJob& job, const std::vector<int>& silent) {
  const Channel site(job.workspace, 0, job.call);
  for (int c = 0; c < job.remote_chunks; ++c) {
    const Chunk& chunk = job.chunks[c];
    if (std::ranges::find(silent, chunk.rank) != silent.end()) continue;
    const Signal& signal = chunk.signal_in(chunk.inbox, job.sent[c]);
    if (chunk.other < 0 || poll_flag(&signal.flag) >= job.sent[c]) {
      acquire_after_polling();
      if (!site.agrees(chunk.other, signal.signature)) return;
    } else if (site.was_refused_by(chunk.other)) {
      return blame(job, Fault::Refused, chunk.other);
    }
  }
}

}  // namespace

NeighbourMessages::NeighbourMessages(ContextState& state, int tag, std::vector<Route> routes)
    : m_state(state),
      m_tag(tag),
      m_routes(std::move(routes)),
      m_requests(2 * m_routes.size(), MPI_REQUEST_NULL) {
  if (empty()) return;
  for (const Route& route : m_routes) {
    if (route.bytes / unit_bytes > std::numeric_limits<int>::max())
      throw InvalidArgument(text("the message to rank ", route.rank, " would exceed 128 GiB"));
  }
  const auto bytes = 2 * static_cast<std::size_t>(m_routes.back().start + m_routes.back().bytes);
  m_buffer = state.buffer_for_mpi(bytes);
  check_mpi(MPI_Type_contiguous(unit_bytes, MPI_BYTE, &m_unit), "MPI_Type_contiguous");
  check_mpi(MPI_Type_commit(&m_unit), "MPI_Type_commit");
}

NeighbourMessages::~NeighbourMessages() {
  if (empty() || !mpi_is_running()) return;
  for (MPI_Request& request : m_requests) {
    if (request == MPI_REQUEST_NULL) continue;
    never_free(m_buffer.owner());
    MPI_Request_free(&request);
  }
  MPI_Type_free(&m_unit);
}

void NeighbourMessages::post(const NeighbourJob* job, const std::string& what) {
  const Communicator& comm = m_state.communicator();
  comm.require_usable(what);
  for (std::size_t i = 0; i < m_routes.size(); ++i) {
    const Route& route = m_routes[i];
    check_mpi(MPI_Irecv(inboxes(false) + route.start, static_cast<int>(route.bytes / unit_bytes),
                        m_unit, route.rank, m_tag, comm.handle(), &m_requests[2 * i]),
              what);
  }
  for (std::size_t i = 0; i < m_routes.size(); ++i) {
    const Route& route = m_routes[i];
    check_mpi(
        MPI_Isend(outboxes(false) + route.start, job != nullptr ? units_of(route, *job, true) : 0,
                  m_unit, route.rank, m_tag, comm.handle(), &m_requests[2 * i + 1]),
        what);
  }
}

int NeighbourMessages::await(std::size_t index, const std::string& what) {
  Communicator& comm = m_state.communicator();
  comm.require_usable(what);
  const int rank = m_routes[index].rank;
  const MPI_Status status = comm.await(m_requests[2 * index], what, m_buffer.owner(), rank);
  comm.await(m_requests[2 * index + 1], what, m_buffer.owner(), rank);
  int units = 0;
  MPI_Get_count(&status, m_unit, &units);
  return units;
}

void NeighbourMessages::start(const NeighbourJob& job, const std::string& what) {
  post(&job, what);
}

void NeighbourMessages::finish(const NeighbourJob& job, bool on_host, const std::string& what) {
  std::vector<int> silent;
  for (std::size_t i = 0; i < m_routes.size(); ++i) {
    const int units = await(i, what);
    if (units == 0) {
      silent.push_back(m_routes[i].rank);
    } else if (units != units_of(m_routes[i], job, false)) {
      blame(job, Fault::Disagreed, ~m_routes[i].rank);
    }
  }
  if (silent.empty() && !m_state.is_broken()) return;
  // A rank keeps its first failure. An empty message may only pass another on, so it comes last.
  if (on_host) blame_by_flags(job, silent);
  if (!silent.empty()) blame(job, Fault::Refused, ~silent.front());
  m_state.check();
}

void NeighbourMessages::give_up(const std::string& what) {
  if (empty() || m_state.communicator().is_abandoned()) return;
  post(nullptr, what);
  m_state.communicator().abandon();
}

void NeighbourMessages::decline(const std::string& what) {
  post(nullptr, what);
  for (std::size_t i = 0; i < m_routes.size(); ++i) await(i, what);
}

}  // namespace Irida::Impl
