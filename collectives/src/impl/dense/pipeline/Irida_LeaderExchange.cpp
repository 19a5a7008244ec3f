#include <impl/dense/pipeline/Irida_LeaderExchange.hpp>

#include <algorithm>
#include <cstring>

namespace Irida::Impl {

LeaderExchange::LeaderExchange(Call& call, const Groups& groups, const PipelineTiles& tiles,
                               const CombinerRef& combiner)
    : m_call(call),
      m_plan(call.plan()),
      m_network(Network::of(call.state(), call.function())),
      m_groups(groups),
      m_tiles(tiles),
      m_combiner(combiner),
      m_me(groups.mine),
      m_root(groups.group_of[m_plan.root]),
      m_scheme(choose_scheme()) {}

LeaderExchange::Scheme LeaderExchange::choose_scheme() const {
  const Scheme preferred = m_plan.traits.leader_scheme;
  const std::int64_t bytes = m_plan.count * m_plan.element_bytes;
  const Tuning& tuning = m_call.state().platform().tuning();
  const bool has_collectives = !m_network->any_gpu_aware;
  if (preferred == Scheme::Broadcast) {
    const bool is_long = m_groups.count() > 2 && bytes > tuning.mpi_broadcast_bytes;
    return has_collectives && !is_long ? Scheme::Broadcast : Scheme::BroadcastInShares;
  }
  if (preferred != Scheme::ReduceGathered) return preferred;
  if (bytes * m_groups.count() > tuning.mpi_gather_bytes) return Scheme::ReduceInShares;
  return has_collectives ? Scheme::ReduceGathered : Scheme::Reduce;
}

Span LeaderExchange::share_of(std::byte* whole, const PipelineTile& tile, int group) const {
  const std::int64_t each =
      divide_up<std::int64_t>(tile.length, m_groups.count()) * m_plan.element_bytes;
  const std::int64_t first = std::min(group * each, tile.bytes);
  return {whole + first, std::min(each, tile.bytes - first)};
}

Span LeaderExchange::contribution(const PipelineTile& tile, int group) const {
  const Span input = m_tiles.input_for(tile, group);
  return m_scheme == Scheme::ReduceInShares ? share_of(input.data, tile, group) : input;
}

std::byte* LeaderExchange::broadcast_data(const PipelineTile& tile) const {
  return (m_me == m_root ? m_tiles.input_for(tile, m_me) : m_tiles.output_from(tile, m_me)).data;
}

template <class Start>
void LeaderExchange::begin(const PipelineTile& tile, int group, const Start& start_request) const {
  const int rank = group < 0 ? -1 : m_groups.ranks[m_groups.starts[group] + tile.leader];
  Network::Pending& pending =
      m_network->pending[tile.slot].emplace_back(Network::Pending{MPI_REQUEST_NULL, rank});
  check_mpi(start_request(&pending.request), m_call.function());
}

template <class MpiFunction>
void LeaderExchange::post(MpiFunction function, const PipelineTile& tile, int group,
                          Span span) const {
  if (span.bytes == 0) return;
  begin(tile, group, [&](MPI_Request* request) {
    return function(span.data, static_cast<int>(span.bytes), MPI_BYTE, group, 0, m_groups.rail,
                    request);
  });
}

template <class Sent, class Received>
void LeaderExchange::trade(const PipelineTile& tile, const Sent& sent,
                           const Received& received) const {
  const int groups = m_groups.count();
  for (int step = 1; step < groups; ++step) {
    const int group = wrap(m_me + groups - step, groups);
    post(MPI_Irecv, tile, group, received(group));
  }
  for (int step = 1; step < groups; ++step) {
    const int group = wrap(m_me + step, groups);
    post(MPI_Isend, tile, group, sent(group));
  }
}

void LeaderExchange::move_own_part(const PipelineTile& tile) const {
  const Span from = m_tiles.input_for(tile, m_me);
  const Span to = m_tiles.output_from(tile, m_me);
  if (from.data == to.data || from.bytes == 0) return;
  // MPI is slower at this than a plain copy, but it can do it in GPU memory.
  if (m_call.state().mpi_reaches_gpu()) {
    post(MPI_Irecv, tile, m_me, to);
    post(MPI_Isend, tile, m_me, from);
  } else {
    std::memcpy(to.data, from.data, static_cast<std::size_t>(from.bytes));
  }
}

void LeaderExchange::start(const PipelineTile& tile) const {
  m_call.fence_and_check();
  const auto bytes = static_cast<int>(tile.bytes);
  switch (m_scheme) {
    case Scheme::Move:
      trade(
          tile, [&](int to) { return sends(m_me, to) ? m_tiles.input_for(tile, to) : Span{}; },
          [&](int from) { return sends(from, m_me) ? m_tiles.output_from(tile, from) : Span{}; });
      if (sends(m_me, m_me)) move_own_part(tile);  // last, so that the others need not wait for it
      return;
    case Scheme::Broadcast:
      return begin(tile, -1, [&](MPI_Request* request) {
        return MPI_Ibcast(broadcast_data(tile), bytes, MPI_BYTE, m_root, m_groups.rail, request);
      });
    case Scheme::BroadcastInShares: {
      std::byte* data = broadcast_data(tile);
      return trade(
          tile, [&](int to) { return m_me == m_root ? share_of(data, tile, to) : Span{}; },
          [&](int from) { return from == m_root ? share_of(data, tile, m_me) : Span{}; });
    }
    case Scheme::ReduceGathered:
      return begin(tile, -1, [&](MPI_Request* request) {
        return MPI_Iallgather(contribution(tile, m_me).data, bytes, MPI_BYTE,
                              m_tiles.received(tile), bytes, MPI_BYTE, m_groups.rail, request);
      });
    case Scheme::Reduce:
    case Scheme::ReduceInShares: {
      const std::int64_t mine = contribution(tile, m_me).bytes;
      return trade(
          tile, [&](int to) { return contribution(tile, to); },
          [&](int from) { return Span{m_tiles.received(tile) + from * mine, mine}; });
    }
  }
}

void LeaderExchange::advance(const PipelineTile& tile) const {
  if (m_scheme == Scheme::Move || m_scheme == Scheme::Broadcast) return;
  await(tile);
  if (m_scheme == Scheme::BroadcastInShares) {
    std::byte* data = broadcast_data(tile);
    return trade(
        tile, [&](int to) { return to != m_root ? share_of(data, tile, m_me) : Span{}; },
        [&](int from) { return m_me != m_root ? share_of(data, tile, from) : Span{}; });
  }
  std::byte* whole = m_tiles.result(tile);
  if (m_scheme != Scheme::ReduceInShares) return combine(tile, whole);
  const Span mine = share_of(whole, tile, m_me);
  combine(tile, mine.data);
  trade(
      tile, [&](int to) { return sends(m_me, to) ? mine : Span{}; },
      [&](int from) { return sends(from, m_me) ? share_of(whole, tile, from) : Span{}; });
}

void LeaderExchange::combine(const PipelineTile& tile, std::byte* result) const {
  const Span own = contribution(tile, m_me);
  GroupRows rows{
      m_tiles.received(tile),          own.bytes, own.data, result, m_me, m_groups.count(),
      own.bytes / m_plan.element_bytes};
  if (!m_call.instance().is_gpu || !m_call.state().mpi_reaches_gpu())
    return m_combiner.on_host(rows);
  for (std::byte** address : {&rows.received, &rows.own, &rows.result})
    *address = m_tiles.for_kernels(*address);
  static const std::string label = "Irida::mpi_stage::combine";
  m_combiner.on_gpu(m_call.instance(), label, m_call.state().peers().resident_teams, rows);
  m_call.fence_and_check();
}

void LeaderExchange::await(const PipelineTile& tile) const {
  std::vector<Network::Pending>& requests = m_network->pending[tile.slot];
  for (auto& [request, rank] : requests)
    m_call.state().communicator().await(request, m_call.function(), m_network, rank);
  requests.clear();
}

}  // namespace Irida::Impl
