#include <impl/neighbour/Irida_NeighbourMessages.hpp>

#include <impl/util/Irida_Text.hpp>

#include <utility>

namespace Irida::Impl {
namespace {

using Route = NeighbourMessages::Route;

Buffer allocate_messages(const ContextState& state, const std::vector<Route>& routes) {
  for (const Route& route : routes) {
    if (!std::in_range<int>(route.bytes / Transport::unit_bytes))
      reject("the message to rank ", route.rank, " would exceed 128 GiB");
  }
  if (routes.empty()) return {};
  return state.buffer_for_mpi(2 *
                              static_cast<std::size_t>(routes.back().start + routes.back().bytes));
}

std::int64_t message_bytes(const Route& route, const NeighbourJob& job, bool outgoing) {
  // A gather sends the exports and receives the imports, and a scatter does the opposite.
  const Cells& cells = outgoing != job.scatters ? route.exports : route.imports;
  return round_up(route.last_cells + packed_bytes(cells.count(), job.cell_bytes, job.field_count),
                  Transport::unit_bytes);
}

/// Breaks the context, and names `other` as the cause. It is coded as Failure::rank is.
void blame(const NeighbourJob& job, Fault fault, int other) {
  post_fatal_failure(job.workspace.status_page,
                     {Activity::Collective, fault, other, 0, 0, job.call.signature});
}

}  // namespace

NeighbourMessages::NeighbourMessages(ContextState& state, int tag, std::vector<Route> routes)
    : m_state(state),
      m_tag(tag),
      m_routes(std::move(routes)),
      m_buffer(allocate_messages(state, m_routes)),
      m_transport(state.communicator(), tag, m_routes.size(), m_buffer.owner) {}

void NeighbourMessages::start(const NeighbourJob& job, const std::string& what) {
  MPI_Comm comm = m_state.communicator().handle();
  for (const Route& route : m_routes) {
    std::byte* inbox = inboxes(false) + route.start;
    m_transport.receive({inbox, inbox + route.bytes}, {comm, route.rank, route.rank}, what);
  }
  for (const Route& route : m_routes) {
    std::byte* outbox = outboxes(false) + route.start;
    const std::int64_t bytes = message_bytes(route, job, true);
    m_transport.send({outbox, outbox + bytes}, {comm, route.rank, route.rank}, what);
  }
}

void NeighbourMessages::finish(const NeighbourJob& job, const std::string& what) {
  auto route = m_routes.begin();
  m_transport.wait_for_neighbours(what, [&](std::int64_t bytes) {
    if (bytes != message_bytes(*route, job, false)) {
      blame(job, bytes == 0 ? Fault::Refused : Fault::Disagreed, ~route->rank);
      m_state.check();
    }
    ++route;
  });
  m_transport.wait_for_own_messages(what);
  m_state.throw_if_broken();
}

void NeighbourMessages::refuse(const std::string& what) {
  Communicator& comm = m_state.communicator();
  if (comm.is_abandoned()) return;
  // Its pages are touched only if a neighbour makes the call.
  const Buffer discarded = Buffer::on_host(m_buffer.bytes / 2);
  Transport transport(comm, m_tag, m_routes.size(), discarded.owner);
  for (const Route& route : m_routes) {
    std::byte* inbox = discarded.data(false) + route.start;
    transport.receive({inbox, inbox + route.bytes}, {comm.handle(), route.rank, route.rank}, what);
    transport.send({inbox, inbox}, {comm.handle(), route.rank, route.rank}, what);
  }
}

void NeighbourMessages::add_partners() const noexcept {
  for (const Route& route : m_routes) m_state.communicator().connection().add_partner(route.rank);
}

}  // namespace Irida::Impl
