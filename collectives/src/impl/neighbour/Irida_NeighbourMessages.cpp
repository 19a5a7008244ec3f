#include <impl/neighbour/Irida_NeighbourMessages.hpp>

#include <impl/util/Irida_Text.hpp>

#include <algorithm>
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
  return round_up(route.last_cells + cells.padded() * job.cell_bytes, Transport::unit_bytes);
}

/// Breaks the context, and names `other` as the cause. It is coded as Failure::rank is.
void blame(const NeighbourJob& job, Fault fault, int other) {
  post_fatal_failure(job.workspace.status_page,
                     {Activity::Collective, fault, other, 0, 0, job.call.signature});
}

/// Blames the first neighbour whose flags show, without waiting, that it is in another call or has
/// refused this one. The `silent` ranks sent empty messages, so their inboxes hold old flags.
void blame_by_flags(const NeighbourJob& job, const std::vector<int>& silent) {
  const Channel channel(job.workspace, 0, job.call);
  for (int c = 0; c < job.remote_chunks; ++c) {
    const Chunk& chunk = job.chunks[c];
    if (std::ranges::find(silent, chunk.rank) != silent.end()) continue;
    const Signal& signal = chunk.signal_in(chunk.inbox, job.sent[c]);
    if (chunk.other < 0 || poll_flag(&signal.flag) >= job.sent[c]) {
      acquire_after_polling();
      if (!channel.agrees(chunk.other, signal.signature)) return;
    } else if (channel.was_refused_by(chunk.other)) {
      return blame(job, Fault::Refused, chunk.other);
    }
  }
}

}  // namespace

NeighbourMessages::NeighbourMessages(ContextState& state, int tag, std::vector<Route> routes)
    : m_state(state),
      m_routes(std::move(routes)),
      m_buffer(allocate_messages(state, m_routes)),
      m_transport(state.communicator(), tag, m_routes.size(), m_buffer.owner) {}

void NeighbourMessages::start(const NeighbourJob* job, const std::string& what) {
  MPI_Comm comm = m_state.communicator().handle();
  for (const Route& route : m_routes) {
    std::byte* inbox = inboxes(false) + route.start;
    m_transport.receive({inbox, inbox + route.bytes}, {comm, route.rank, route.rank}, what);
  }
  for (const Route& route : m_routes) {
    std::byte* outbox = outboxes(false) + route.start;
    const std::int64_t bytes = job != nullptr ? message_bytes(route, *job, true) : 0;
    m_transport.send({outbox, outbox + bytes}, {comm, route.rank, route.rank}, what);
  }
}

void NeighbourMessages::finish(const NeighbourJob& job, bool on_host, const std::string& what) {
  std::vector<int> silent;
  auto route = m_routes.begin();
  m_transport.wait(what, [&](std::int64_t bytes) {
    if (bytes == 0) {
      silent.push_back(route->rank);
    } else if (bytes != message_bytes(*route, job, false)) {
      blame(job, Fault::Disagreed, ~route->rank);
    }
    ++route;
  });
  if (silent.empty() && !m_state.is_broken()) return;
  // Only a rank's first failure is kept. A silent neighbour may merely be passing on the failure of
  // a third rank, so any direct evidence goes first.
  if (on_host) blame_by_flags(job, silent);
  if (!silent.empty()) blame(job, Fault::Refused, ~silent.front());
  m_state.check();
}

void NeighbourMessages::refuse(const std::string& what) {
  start(nullptr, what);
  m_transport.wait(what);
}

void NeighbourMessages::give_up(const std::string& what) {
  if (empty() || m_state.communicator().is_abandoned()) return;
  start(nullptr, what);
  m_state.communicator().abandon();
}

}  // namespace Irida::Impl
