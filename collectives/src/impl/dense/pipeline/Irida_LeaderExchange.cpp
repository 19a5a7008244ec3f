#include <impl/dense/pipeline/Irida_LeaderExchange.hpp>

#include <algorithm>

namespace Irida::Impl {

Bytes LeaderExchange::share_of(std::byte* whole, const PipelineTile& tile, int group) const {
  const std::int64_t share = m_shape.part_bytes(tile.length);
  return {whole + std::min(group * share, tile.bytes),
          whole + std::min((group + 1) * share, tile.bytes)};
}

Bytes LeaderExchange::contribution(const PipelineTile& tile, int group) const {
  const Bytes input = m_tiles.input_for(tile, group);
  return m_shape.has_shares() ? share_of(input.data(), tile, group) : input;
}

void LeaderExchange::move(const PipelineTile& tile, Transport& transport,
                          const Patterns& patterns) const {
  const CollectiveTraits& traits = m_plan.traits;
  const auto sent = [&](int to) { return m_tiles.input_for(tile, to); };
  const auto received = [&](int from) { return m_tiles.output_from(tile, from); };
  if (traits.from_root) {
    patterns.scatter(m_root, sent, received(m_root));
  } else if (traits.to_root) {
    patterns.gather(m_root, sent(m_root), received);
  } else if (traits.split_in) {
    patterns.all_to_all(sent, received);
  } else {
    patterns.all_gather(sent(m_me), received);
  }

  // The group's own part comes last, so that the others need not wait for it.
  if (!traits.sends(m_me, m_me, m_root)) return;
  const Bytes from = sent(m_me);
  const Bytes to = received(m_me);
  if (!m_tiles.are_in_gpu_memory()) return transport.copy(to, from.data());
  // MPI is slower at this than a plain copy, but it can do it in GPU memory.
  if (from.data() == to.data() || from.empty()) return;
  transport.end_round();
  transport.receive(to, m_call.state().rank());
  transport.send(from, m_call.state().rank());
}

void LeaderExchange::broadcast(const PipelineTile& tile, Transport& transport,
                               const Patterns& patterns) const {
  const bool is_root = m_me == m_root;
  const Bytes data = is_root ? m_tiles.input_for(tile, m_me) : m_tiles.output_from(tile, m_me);
  if (!m_shape.has_shares()) return patterns.broadcast(m_root, data);
  const auto share = [&](int group) { return share_of(data.data(), tile, group); };
  const auto missing = [&](int from) { return is_root ? Bytes{} : share(from); };
  patterns.scatter(m_root, share, share(m_me));
  transport.end_round();
  if (m_shape.relays) return patterns.all_gather(share(m_me), missing);
  patterns.exchange_directly([&](int to) { return to == m_root ? Bytes{} : share(m_me); }, missing);
}

void LeaderExchange::reduce(const PipelineTile& tile, CombiningTransport& transport,
                            const Patterns& patterns) const {
  const CollectiveTraits& traits = m_plan.traits;
  const Bytes own = contribution(tile, m_me);
  const int contributors = traits.contributors(m_me, m_groups.count());
  const auto sent = [&](int to) {
    return m_me < traits.contributors(to, m_groups.count()) ? contribution(tile, to) : Bytes{};
  };
  const auto row = [&](int from) {
    return Bytes(m_tiles.receive_buffer(tile) + from * own.size(),
                 from < contributors ? own.size() : 0);
  };
  if (m_shape.has_shares() || traits.split_in) {
    patterns.all_to_all(sent, row);
  } else if (traits.to_root) {
    patterns.gather(m_root, own, row);
    if (m_me != m_root) return;
  } else if (m_shape.relays) {
    patterns.all_gather(own, row);
  } else {
    patterns.exchange_directly(sent, row);
  }

  std::byte* whole = m_tiles.result(tile);
  const auto share = [&](int group) { return share_of(whole, tile, group); };
  transport.rows = {.received = m_tiles.receive_buffer(tile),
                    .pitch = std::ssize(own),
                    .own = own.data(),
                    .result = m_shape.has_shares() ? share(m_me).data() : whole,
                    .own_index = m_me,
                    .count = contributors,
                    .length = std::ssize(own) / m_plan.element_bytes,
                    .row_bytes = std::ssize(own)};
  if (m_call.defers()) {
    transport.combine = m_combiner.copy();
  } else {
    transport.combine = [this](const GroupRows& rows) { combine(rows); };
  }
  transport.work_after_round();
  if (!m_shape.has_shares()) return;
  if (traits.to_root) return patterns.gather(m_root, share(m_me), share);
  patterns.all_gather(share(m_me), share);
}

void LeaderExchange::combine(GroupRows rows) const {
  if (!m_tiles.are_in_gpu_memory()) return m_combiner.on_host({0, 1}, rows);
  for (std::byte** address : {&rows.received, &rows.own, &rows.result})
    *address = m_tiles.for_kernels(*address);
  static const std::string label = "Irida::mpi_stage::combine";
  m_combiner.on_gpu(m_call.instance(), label, m_call.state().peers().resident_teams, rows);
  m_call.fence_and_check();
}

void LeaderExchange::start(const PipelineTile& tile, bool is_last) const {
  const std::shared_ptr<CombiningTransport> transport =
      m_call.defers() ? m_memory.make_transport(m_call.state(), tile.buffer)
                      : m_memory.transports[tile.buffer];
  transport->clear(m_call.function());
  const Patterns patterns(*transport, m_groups, m_shape.part_bytes(tile.length),
                          m_shape.relays ? m_memory.relay_scratch(tile.buffer) : nullptr);
  if (m_plan.traits.reduces) {
    reduce(tile, *transport, patterns);
  } else if (m_plan.traits.one_view) {
    broadcast(tile, *transport, patterns);
  } else {
    move(tile, *transport, patterns);
  }
  // What a failed call among the peers has left in the buffer must not be sent.
  if (!m_call.defers()) m_call.fence_and_check();
  const bool overlaps = m_call.defers() ? !is_last : m_shape.is_fused;
  m_memory.tasks[tile.buffer].start(
      m_call, transport, m_plan.call,
      overlaps ? OrderedTask::Meanwhile::Works : OrderedTask::Meanwhile::Nothing);
}

void LeaderExchange::finish(const PipelineTile& tile) const {
  OrderedTask& awaited = m_memory.tasks[tile.buffer];
  for (MpiBackOff back_off; !awaited.is_deferred() && !awaited.test(true); back_off.pause()) {
    for (OrderedTask& other : m_memory.tasks) {
      if (&other != &awaited) other.test(false);
    }
  }
  awaited.finish(m_call);
}

}  // namespace Irida::Impl
