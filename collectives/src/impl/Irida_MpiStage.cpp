#include <impl/Irida_MpiStage.hpp>

#include <impl/Irida_MpiTiles.hpp>
#include <impl/Irida_Text.hpp>

#include <algorithm>
#include <cstring>

namespace Irida::Impl {
namespace {

const Groups& choose_groups(Call& call, const Network& network, const AnyCombiner& combiner) {
  // Larger elements might not fit in the peers' lanes.
  constexpr std::int64_t largest_element = 64;
  const CallPlan& plan = call.plan();
  const Collective collective = call.request().collective;
  // In the other movements, each byte has to cross once in any case. Partial results that are wider
  // than an element would be rounded between the steps.
  const bool gains =
      plan.pattern.reduces
          ? call.request().accumulator_bytes == plan.element_bytes &&
                (combiner.commutes || network.peers.in_rank_order)
          : collective == Collective::AllGather || collective == Collective::Broadcast;
  return gains && network.peers.largest > 1 && plan.element_bytes <= largest_element
             ? network.peers
             : network.alone;
}

class Stage {
 public:
  Stage(Call& call, const HostRaggedPlan* ragged, const AnyStep& step, const AnyCombiner& combiner)
      : m_call(call),
        m_plan(call.plan()),
        m_step(step),
        m_combiner(combiner),
        m_network(call.shared().network),
        m_groups(choose_groups(call, *m_network, combiner)),
        m_tiles(call, ragged, *m_network, m_groups),
        m_root(m_groups.group_of[m_plan.root]) {}

  void run(bool all_in_place) {
    const std::int64_t length = tile_length(all_in_place);
    const std::int64_t tiles = divide_up(m_plan.count, length);
    const int rails = m_groups.rails;
    const auto take = [&](std::int64_t t, const auto& action) {
      if (t < 0 || t >= tiles) return;
      const std::int64_t elements = std::min(length, m_plan.count - t * length);
      const MpiTile tile{t * length, elements, elements * m_plan.element_bytes,
                         static_cast<int>(t % rails), static_cast<int>(t / rails % Network::depth)};
      action(tile, tile.leader == m_groups.index);
    };
    m_call.wait_for_earlier_calls();
    try {
      for (std::int64_t t = 0; t < tiles + 2 * std::int64_t{rails}; ++t) {
        take(t, [&](const MpiTile& tile, bool leads) {
          m_tiles.up(tile, m_step);
          if (leads) start(tile);
        });
        take(t - rails, [&](const MpiTile& tile, bool leads) {
          if (leads && m_plan.pattern.reduces) combine_and_return(tile);
          if (leads && broadcasts_in_shares()) pass_shares_on(tile);
        });
        take(t - 2 * std::int64_t{rails}, [&](const MpiTile& tile, bool leads) {
          if (leads) await(tile);
          m_tiles.down(tile);
        });
      }
      fence();
    } catch (...) {
      keep_for_ever(m_network);
      throw;
    }
  }

 private:
  std::int64_t tile_length(bool all_in_place) const {
    const Pattern pattern = m_plan.pattern;
    const std::int64_t groups = m_groups.count();
    std::int64_t room = m_network->bytes;
    std::int64_t parts = pattern.split_in || pattern.split_out ? groups * m_groups.largest : 1;
    if (pattern.reduces) {
      // On a CPU, a share should still be in the cache when it is combined.
      if (!m_call.state().platform().gpu)
        room = std::min(room, groups * std::max<std::int64_t>(256 << 10, m_plan.element_bytes));
      parts = std::max(parts, groups);
    } else if (all_in_place && m_groups.largest == 1) {
      room = parts << 30;
    }
    const std::int64_t length = room / parts / m_plan.element_bytes;
    if (length == 0) {
      throw InvalidArgument(text(m_call.function(), ": ", parts, " elements of ",
                                 m_plan.element_bytes, " bytes do not fit in the ",
                                 format_bytes(room), " that go through MPI at a time"));
    }
    return pattern.reduces && !pattern.split_in ? length * groups : length;
  }

  void fence() const {
    m_call.fence();
    m_call.check();
  }

  template <class Start>
  void begin(const MpiTile& tile, int group, const Start& start_request) const {
    const int rank = group < 0 ? -1 : m_groups.ranks[m_groups.starts[group] + tile.leader];
    Network::Pending& pending =
        m_network->pending[tile.slot].emplace_back(Network::Pending{MPI_REQUEST_NULL, rank});
    check_mpi(start_request(&pending.request), m_call.function());
  }

  /// Sends sent(group) to each group, and receives received(group) from it, unless they are empty.
  template <class Sent, class Received>
  void trade(const MpiTile& tile, const Sent& sent, const Received& received) const {
    const int groups = m_groups.count();
    const auto post = [&](auto function, int group, Span span) {
      if (span.bytes == 0) return;
      begin(tile, group, [&](MPI_Request* request) {
        return function(span.data, static_cast<int>(span.bytes), MPI_BYTE, group, 0, m_groups.rail,
                        request);
      });
    };
    // MPI is slower at the group's own part than a plain copy, but it can do it in GPU memory.
    const int others = m_call.state().mpi_reaches_gpu() ? groups : groups - 1;
    for (int step = 1; step <= others; ++step) {
      const int group = wrap(m_groups.mine + groups - step, groups);
      post(MPI_Irecv, group, received(group));
    }
    // Its own part last, so that the others need not wait for that copy.
    for (int step = 1; step <= others; ++step) {
      const int group = wrap(m_groups.mine + step, groups);
      post(MPI_Isend, group, sent(group));
    }
    if (const Span own = sent(m_groups.mine); others < groups && own.bytes > 0)
      std::memcpy(received(m_groups.mine).data, own.data, static_cast<std::size_t>(own.bytes));
  }

  void await(const MpiTile& tile) const {
    std::vector<Network::Pending>& requests = m_network->pending[tile.slot];
    for (auto& [request, rank] : requests)
      m_call.state().communicator().await(request, m_call.function(), m_network, rank);
    requests.clear();
  }

  bool sends(int from, int to) const {
    return m_plan.pattern.from_root ? from == m_root : !m_plan.pattern.to_root || to == m_root;
  }

  /// A short all-reduce takes one round, which MPI can make in a logarithmic number of steps.
  bool is_one_shot() const {
    return m_call.request().collective == Collective::AllReduce &&
           m_plan.count * m_plan.element_bytes * m_groups.count() <= 16 << 10;
  }

  /// The root sends each group a share, which that passes on to the others.
  bool broadcasts_in_shares() const {
    const bool is_long = m_groups.count() > 2 && m_plan.count * m_plan.element_bytes > 64 << 10;
    return m_call.request().collective == Collective::Broadcast &&
           (is_long || m_network->any_gpu_aware);
  }

  std::byte* broadcast_data(const MpiTile& tile) const {
    const int me = m_groups.mine;
    return (me == m_root ? m_tiles.input_for(tile, me) : m_tiles.output_from(tile, me)).data;
  }

  void pass_shares_on(const MpiTile& tile) const {
    await(tile);
    const int me = m_groups.mine;
    std::byte* data = broadcast_data(tile);
    trade(
        tile,
        [&](int group) {
          return group != me && group != m_root ? share_of(data, tile, me) : Span{};
        },
        [&](int group) {
          return group != me && me != m_root ? share_of(data, tile, group) : Span{};
        });
  }

  /// The part of `whole`, a tile that is not split, which `group` combines.
  Span share_of(std::byte* whole, const MpiTile& tile, int group) const {
    const std::int64_t each =
        divide_up<std::int64_t>(tile.length, m_groups.count()) * m_plan.element_bytes;
    const std::int64_t first = std::min(group * each, tile.bytes);
    return {whole + first, std::min(each, tile.bytes - first)};
  }

  Span input_share(const MpiTile& tile, int group) const {
    const Span input = m_tiles.input_for(tile, group);
    return m_plan.pattern.split_in || is_one_shot() ? input : share_of(input.data, tile, group);
  }

  void start(const MpiTile& tile) const {
    fence();
    const int me = m_groups.mine;
    const auto bytes = static_cast<int>(tile.bytes);
    if (broadcasts_in_shares()) {
      std::byte* data = broadcast_data(tile);
      trade(
          tile,
          [&](int group) {
            return me == m_root && group != me ? share_of(data, tile, group) : Span{};
          },
          [&](int group) {
            return group == m_root && group != me ? share_of(data, tile, me) : Span{};
          });
    } else if (m_call.request().collective == Collective::Broadcast) {
      std::byte* data = broadcast_data(tile);
      begin(tile, -1, [&](MPI_Request* request) {
        return MPI_Ibcast(data, bytes, MPI_BYTE, m_root, m_groups.rail, request);
      });
    } else if (is_one_shot() && !m_network->any_gpu_aware) {
      begin(tile, -1, [&](MPI_Request* request) {
        return MPI_Iallgather(input_share(tile, me).data, bytes, MPI_BYTE, m_tiles.received(tile),
                              bytes, MPI_BYTE, m_groups.rail, request);
      });
    } else if (m_plan.pattern.reduces) {
      const std::int64_t mine = input_share(tile, me).bytes;
      trade(
          tile, [&](int group) { return group == me ? Span{} : input_share(tile, group); },
          [&](int group) {
            return group == me ? Span{} : Span{m_tiles.received(tile) + group * mine, mine};
          });
    } else {
      const bool stays =
          sends(me, me) && m_tiles.input_for(tile, me).data == m_tiles.output_from(tile, me).data;
      const auto goes = [&](int from, int to) { return sends(from, to) && !(from == to && stays); };
      trade(
          tile,
          [&](int group) { return goes(me, group) ? m_tiles.input_for(tile, group) : Span{}; },
          [&](int group) { return goes(group, me) ? m_tiles.output_from(tile, group) : Span{}; });
    }
  }

  void combine_and_return(const MpiTile& tile) const {
    await(tile);
    const int me = m_groups.mine;
    const bool is_whole = m_plan.pattern.split_in || is_one_shot();
    const Span own = input_share(tile, me);
    std::byte* whole = m_tiles.result(tile);
    Rows rows{m_tiles.received(tile),
              own.bytes,
              own.data,
              is_whole ? whole : share_of(whole, tile, me).data,
              me,
              m_groups.count(),
              own.bytes / m_plan.element_bytes};
    if (m_call.instance().is_gpu && m_call.state().mpi_reaches_gpu()) {
      for (std::byte** address : {&rows.received, &rows.own, &rows.result})
        *address = m_tiles.for_kernels(*address);
      m_combiner.run_on_gpu(m_combiner.op, m_call.instance().exec,
                            m_call.state().peers().resident_teams, rows);
      fence();
    } else {
      m_combiner.run_on_host(m_combiner.op, rows);
    }
    if (is_whole) return;
    trade(
        tile,
        [&](int group) {
          return group != me && sends(me, group) ? share_of(whole, tile, me) : Span{};
        },
        [&](int group) {
          return group != me && sends(group, me) ? share_of(whole, tile, group) : Span{};
        });
  }

  Call& m_call;
  const CallPlan& m_plan;
  const AnyStep& m_step;
  const AnyCombiner& m_combiner;
  const std::shared_ptr<Network>& m_network;
  const Groups& m_groups;
  MpiTiles m_tiles;
  int m_root;  ///< its group
};

}  // namespace

bool agree_through_mpi(Call& call) {
  call.fence();
  CallPlan& plan = call.plan();
  constexpr std::uint64_t first_fastest = 1, in_place_so = 2, in_place_otherwise = 4;
  std::uint64_t bits = (plan.order == Order::FirstFastest ? first_fastest : 0) |
                       (MpiTiles::are_in_place(call, Order::FirstFastest) ? in_place_so : 0) |
                       (MpiTiles::are_in_place(call, Order::LastFastest) ? in_place_otherwise : 0);
  call.agree_through_mpi(plan.call.signature, bits, [&] { return call.description(); });
  plan.order = (bits & first_fastest) != 0 ? Order::FirstFastest : Order::LastFastest;
  std::shared_ptr<Network>& network = call.shared().network;
  if (!network) network = std::make_shared<Network>(call.state(), call.function());
  return (bits & (plan.order == Order::FirstFastest ? in_place_so : in_place_otherwise)) != 0;
}

void run_through_mpi(Call& call, bool all_in_place, const AnyStep& step,
                     const AnyCombiner& combiner) {
  Stage(call, nullptr, step, combiner).run(all_in_place);
}

void run_through_mpi(Call& call, bool all_in_place, const HostRaggedPlan& plan) {
  Stage(call, &plan, {}, {}).run(all_in_place);
}

}  // namespace Irida::Impl
