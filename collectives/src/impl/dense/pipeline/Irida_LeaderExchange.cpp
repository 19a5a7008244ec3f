#include <impl/dense/pipeline/Irida_LeaderExchange.hpp>

#include <algorithm>
#include <cstring>

namespace Irida::Impl {

LeaderScheme LeaderExchange::choose_scheme() const {
  const LeaderScheme preferred = m_plan.traits.leader_scheme;

  const std::int64_t bytes = m_plan.count * m_plan.element_bytes;
  const bool has_collectives = !m_network.any_gpu_aware;
  if (preferred == LeaderScheme::Broadcast) {
    const bool is_long = m_groups.count() > 2 && bytes > mpi_broadcast_bytes;
    return has_collectives && !is_long ? preferred : LeaderScheme::BroadcastInShares;
  }
  if (preferred != LeaderScheme::ReduceGathered) return preferred;
  if (bytes * m_groups.count() > mpi_gather_bytes) return LeaderScheme::ReduceInShares;
  return has_collectives ? preferred : LeaderScheme::Reduce;
}

Bytes LeaderExchange::share_of(std::byte* whole, const PipelineTile& tile, int group) const {
  const std::int64_t share =
      divide_up<std::int64_t>(tile.length, m_groups.count()) * m_plan.element_bytes;
  return {whole + std::min(group * share, tile.bytes),
          whole + std::min((group + 1) * share, tile.bytes)};
}

Bytes LeaderExchange::contribution(const PipelineTile& tile, int group) const {
  const Bytes input = m_tiles.input_for(tile, group);
  return m_scheme == LeaderScheme::ReduceInShares ? share_of(input.data(), tile, group) : input;
}

Bytes LeaderExchange::broadcast_data(const PipelineTile& tile) const {
  return m_me == m_root ? m_tiles.input_for(tile, m_me) : m_tiles.output_from(tile, m_me);
}

void LeaderExchange::send_and_receive(const PipelineTile& tile, BytesOf sent,
                                      BytesOf received) const {
  // Each group starts with another partner, so that none is flooded.
  const int groups = m_groups.count();
  for (int step = 1; step < groups; ++step) {
    const int from = wrap(m_me + groups - step, groups);
    if (const Bytes room = received(from); !room.empty())
      transport(tile).receive(room, m_groups.address_of(from), m_call.function());
  }
  for (int step = 1; step < groups; ++step) {
    const int to = wrap(m_me + step, groups);
    if (const Bytes data = sent(to); !data.empty())
      transport(tile).send(data, m_groups.address_of(to), m_call.function());
  }
}

void LeaderExchange::move_own_part(const PipelineTile& tile) const {
  const Bytes from = m_tiles.input_for(tile, m_me);
  const Bytes to = m_tiles.output_from(tile, m_me);
  if (from.data() == to.data() || from.empty()) return;
  // MPI is slower at this than a plain copy, but it can do it in GPU memory.
  if (m_call.state().mpi_reaches_gpu()) {
    transport(tile).receive(to, m_groups.address_of(m_me), m_call.function());
    transport(tile).send(from, m_groups.address_of(m_me), m_call.function());
  } else {
    std::memcpy(to.data(), from.data(), from.size());
  }
}

void LeaderExchange::start(const PipelineTile& tile) const {
  m_call.fence_and_check();
  switch (m_scheme) {
    case LeaderScheme::Move:
      send_and_receive(
          tile, [&](int to) { return sends(m_me, to) ? m_tiles.input_for(tile, to) : Bytes{}; },
          [&](int from) { return sends(from, m_me) ? m_tiles.output_from(tile, from) : Bytes{}; });
      if (sends(m_me, m_me)) move_own_part(tile);  // last, so that the others need not wait for it
      return;
    case LeaderScheme::Broadcast:
      return transport(tile).broadcast(broadcast_data(tile), m_root, m_groups.rail,
                                       m_call.function());
    case LeaderScheme::BroadcastInShares: {
      std::byte* data = broadcast_data(tile).data();
      return send_and_receive(
          tile, [&](int to) { return m_me == m_root ? share_of(data, tile, to) : Bytes{}; },
          [&](int from) { return from == m_root ? share_of(data, tile, m_me) : Bytes{}; });
    }
    case LeaderScheme::ReduceGathered:
      return transport(tile).all_gather(m_tiles.receive_buffer(tile), contribution(tile, m_me),
                                        m_groups.rail, m_call.function());
    case LeaderScheme::Reduce:
    case LeaderScheme::ReduceInShares: {
      const std::size_t row_bytes = contribution(tile, m_me).size();
      const auto contributes = [&](int from, int to) {
        return from < m_plan.traits.contributors(to, m_groups.count());
      };
      return send_and_receive(
          tile, [&](int to) { return contributes(m_me, to) ? contribution(tile, to) : Bytes{}; },
          [&](int from) {
            return Bytes(m_tiles.receive_buffer(tile) + from * row_bytes,
                         contributes(from, m_me) ? row_bytes : 0);
          });
    }
  }
}

void LeaderExchange::advance(const PipelineTile& tile) const {
  if (m_scheme == LeaderScheme::Move || m_scheme == LeaderScheme::Broadcast) return;
  wait(tile);
  if (m_scheme == LeaderScheme::BroadcastInShares) {
    std::byte* data = broadcast_data(tile).data();
    return send_and_receive(
        tile, [&](int to) { return to != m_root ? share_of(data, tile, m_me) : Bytes{}; },
        [&](int from) { return m_me != m_root ? share_of(data, tile, from) : Bytes{}; });
  }
  std::byte* whole = m_tiles.result(tile);
  if (m_scheme != LeaderScheme::ReduceInShares) return combine(tile, whole);
  const Bytes mine = share_of(whole, tile, m_me);
  combine(tile, mine.data());
  send_and_receive(
      tile, [&](int to) { return sends(m_me, to) ? mine : Bytes{}; },
      [&](int from) { return sends(from, m_me) ? share_of(whole, tile, from) : Bytes{}; });
}

void LeaderExchange::combine(const PipelineTile& tile, std::byte* result) const {
  const Bytes own = contribution(tile, m_me);
  GroupRows rows{.received = m_tiles.receive_buffer(tile),
                 .pitch = std::ssize(own),
                 .own = own.data(),
                 .result = result,
                 .own_index = m_me,
                 .count = m_plan.traits.contributors(m_me, m_groups.count()),
                 .length = std::ssize(own) / m_plan.element_bytes};
  if (!m_call.instance().is_gpu || !m_call.state().mpi_reaches_gpu())
    return m_combiner.on_host({0, 1}, rows);
  for (std::byte** address : {&rows.received, &rows.own, &rows.result})
    *address = m_tiles.for_kernels(*address);
  static const std::string label = "Irida::mpi_stage::combine";
  m_combiner.on_gpu(m_call.instance(), label, m_call.state().peers().resident_teams, rows);
  m_call.fence_and_check();
}

}  // namespace Irida::Impl
