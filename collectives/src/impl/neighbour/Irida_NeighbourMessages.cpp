#include <impl/neighbour/Irida_NeighbourMessages.hpp>

#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_Text.hpp>

#include <utility>

namespace Irida::Impl {
namespace {

Buffer allocate_messages(const ContextState& state, const Routes& routes) {
  std::int64_t bytes = 0;
  for (const auto* slots : {&routes.outgoing, &routes.incoming}) {
    for (const MessageSlot& slot : *slots) {
      if (!std::in_range<int>(slot.room / Transport::unit_bytes))
        reject("a message between this rank and rank ", slot.rank, " would exceed 128 GiB");
      bytes = std::max(bytes, slot.start + slot.room);
    }
  }
  return routes.empty() ? Buffer{} : state.buffer_for_mpi(static_cast<std::size_t>(bytes));
}

std::span<std::byte> bytes_in(const Buffer& buffer, const MessageSlot& slot, std::int64_t bytes) {
  return {buffer.data(false) + slot.start, static_cast<std::size_t>(bytes)};
}

}  // namespace

NeighbourMessages::NeighbourMessages(ContextState& state, int tag, Routes all)
    : m_state(state),
      m_tag(tag),
      m_all(std::move(all)),
      m_buffer(allocate_messages(state, m_all)),
      m_transport(state.communicator(), tag, std::max(m_all.outgoing.size(), m_all.incoming.size()),
                  m_buffer.owner) {}

void NeighbourMessages::start(const Routes& routes, const std::string& what,
                              FunctionRef<std::int64_t(std::size_t)> used_bytes) {
  MPI_Comm comm = m_state.communicator().handle();
  for (const MessageSlot& slot : routes.incoming)
    m_transport.receive(bytes_in(m_buffer, slot, slot.room), {comm, slot.rank, slot.rank}, what);
  for (std::size_t n = 0; n < routes.outgoing.size(); ++n) {
    const MessageSlot& slot = routes.outgoing[n];
    const std::int64_t bytes =
        round_up(std::max<std::int64_t>(used_bytes(n), 1), Transport::unit_bytes);
    m_transport.send(bytes_in(m_buffer, slot, bytes), {comm, slot.rank, slot.rank}, what);
  }
}

void NeighbourMessages::finish(const Routes& routes, CallId call, const std::string& what) {
  auto slot = routes.incoming.begin();
  m_transport.wait_for_neighbours(what, [&](std::int64_t bytes) {
    if (bytes == 0) {
      post_fatal_failure(m_state.status_page(),
                         {Activity::Collective, Fault::Refused, ~slot->rank, 0, 0, call.signature});
      m_state.check();
    }
    ++slot;
  });
  m_transport.wait_for_own_messages(what);
  m_state.throw_if_broken();
}

void NeighbourMessages::refuse(const std::string& what) {
  Communicator& comm = m_state.communicator();
  if (comm.is_abandoned()) return;
  // Its pages are touched only if a neighbour makes the call.
  const Buffer discarded = Buffer::on_host(m_buffer.bytes);
  Transport transport(comm, m_tag, m_all.incoming.size(), discarded.owner);
  for (const MessageSlot& slot : m_all.incoming)
    transport.receive(bytes_in(discarded, slot, slot.room), {comm.handle(), slot.rank, slot.rank},
                      what);
  for (const MessageSlot& slot : m_all.outgoing)
    transport.send(bytes_in(discarded, slot, 0), {comm.handle(), slot.rank, slot.rank}, what);
}

void NeighbourMessages::add_partners() const noexcept {
  for (const MessageSlot& slot : m_all.outgoing)
    m_state.communicator().connection().add_partner(slot.rank);
}

}  // namespace Irida::Impl
