#include <impl/neighbour/Irida_NeighbourMessages.hpp>

#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_Text.hpp>

#include <utility>

namespace Irida::Impl {
namespace {

Buffer allocate_messages(const ContextState& state, const Routes& routes) {
  std::int64_t bytes = 0;
  std::int64_t longest = 0;
  for (const auto* slots : {&routes.outgoing, &routes.incoming}) {
    for (const MessageSlot& slot : *slots) {
      if (!std::in_range<int>(slot.room / Transport::unit_bytes))
        reject("a message between this rank and rank ", slot.rank, " would exceed 128 GiB");
      bytes = std::max(bytes, slot.start + slot.room);
      longest = std::max(longest, slot.room);
    }
  }
  if (routes.empty()) return {};
  const auto size = static_cast<std::size_t>(bytes);
  return longest > mpi_host_message_bytes ? state.buffer_for_mpi(size)
                                          : Buffer::pinned(state.platform().gpu, size);
}

Bytes bytes_in(std::byte* buffer, const MessageSlot& slot, std::int64_t bytes) {
  return {buffer + slot.start, static_cast<std::size_t>(bytes)};
}

void add_messages(Transport& transport, std::byte* buffer, const Routes& routes,
                  FunctionRef<std::int64_t(std::size_t)> used_bytes) {
  for (const MessageSlot& slot : routes.incoming)
    transport.receive(bytes_in(buffer, slot, slot.room), slot.rank);
  for (std::size_t n = 0; n < routes.outgoing.size(); ++n) {
    const MessageSlot& slot = routes.outgoing[n];
    const std::int64_t bytes =
        round_up(std::max<std::int64_t>(used_bytes(n), 1), Transport::unit_bytes);
    transport.send(bytes_in(buffer, slot, bytes), slot.rank);
  }
}

}  // namespace

NeighbourMessages::NeighbourMessages(ContextState& state, int tag, Routes all)
    : m_state(state),
      m_tag(tag),
      m_all(std::make_shared<Routes>(std::move(all))),
      m_buffer(allocate_messages(state, *m_all)),
      m_transport(make_transport(m_buffer)),
      m_task(state) {}

std::shared_ptr<Transport> NeighbourMessages::make_transport(const Buffer& buffer) const {
  return std::make_shared<Transport>(m_state, Transport::Traffic::Plan, m_tag,
                                     m_all->outgoing.size() + m_all->incoming.size(), buffer.owner);
}

std::shared_ptr<Transport> NeighbourMessages::empty_transport(const OperationScope& scope,
                                                              CallId call) const {
  std::shared_ptr<Transport> transport = scope.defers() ? make_transport(m_buffer) : m_transport;
  transport->clear(scope.function(), call.signature);
  return transport;
}

void NeighbourMessages::start(const OperationScope& scope, CallId call, const Routes& routes,
                              FunctionRef<std::int64_t(std::size_t)> used_bytes, bool finishes) {
  const std::shared_ptr<Transport> transport = empty_transport(scope, call);
  add_messages(*transport, buffer(false), routes, used_bytes);
  m_task.start(scope, transport, call,
               finishes ? OrderedTask::Meanwhile::Nothing : OrderedTask::Meanwhile::Works);
}

void NeighbourMessages::start(const OperationScope& scope, CallId call,
                              std::shared_ptr<const MessageSizes> sizes) {
  if (!scope.defers()) {
    scope.fence();
    return start(scope, call, all(), [&](std::size_t n) { return sizes->used_bytes(n); });
  }
  const std::shared_ptr<Transport> transport = empty_transport(scope, call);
  transport->on_start = [sizes = std::move(sizes), routes = m_all,
                         memory = buffer(false)](Transport& self) {
    if (sizes->are_sent())
      add_messages(self, memory, *routes, [&](std::size_t n) { return sizes->used_bytes(n); });
  };
  m_task.start(scope, transport, call, OrderedTask::Meanwhile::Works);
}

bool NeighbourMessages::have_arrived() {
  return m_task.is_deferred() || m_task.test(false, [&] { return m_transport->is_hopeless(); });
}

void NeighbourMessages::finish(const OperationScope& scope) {
  m_task.finish(scope);
  if (!m_task.is_deferred()) m_state.throw_if_broken();
}

void NeighbourMessages::refuse(const std::string& what) {
  if (m_state.communicator().is_abandoned()) return;
  StreamTasks::catch_up(m_state, what);
  // Its pages are touched only if a neighbour makes the call.
  const Buffer discarded = Buffer::on_host(m_buffer.bytes);
  const std::shared_ptr<Transport> transport = make_transport(discarded);
  transport->clear(what);
  for (const MessageSlot& slot : m_all->incoming)
    transport->receive(bytes_in(discarded.data(false), slot, slot.room), slot.rank);
  for (const MessageSlot& slot : m_all->outgoing)
    transport->send(bytes_in(discarded.data(false), slot, 0), slot.rank);
  transport->post();
}

void NeighbourMessages::add_partners() const noexcept {
  for (const MessageSlot& slot : m_all->outgoing)
    m_state.communicator().connection().add_partner(slot.rank);
}

}  // namespace Irida::Impl
