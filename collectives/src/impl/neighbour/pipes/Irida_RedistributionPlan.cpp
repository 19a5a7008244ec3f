#include <impl/neighbour/pipes/Irida_RedistributionPlan.hpp>

#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <utility>

namespace Irida::Impl {
namespace {

constexpr std::array both_directions{Direction::Forward, Direction::Backward};

/// Every rank's boxes.
class Decomposition {
 public:
  Decomposition(const ContextState& state, const Cards& cards, int axes, std::int64_t element_bytes)
      : m_state(state), m_element_bytes(element_bytes) {
    for (int rank = 0; rank < state.size(); ++rank) {
      const std::size_t half = cards[rank].size() / 2;
      m_wants.push_back(HeldBox::read(cards[rank].first(half), axes));
      m_haves.push_back(HeldBox::read(cards[rank].last(half), axes));
    }
  }

  /// Throws if another rank has a part of this rank's box, or no rank a part that it wants.
  void check_haves() const {
    const int me = m_state.rank();
    std::int64_t covered = 0;
    for (int rank = 0; rank < m_state.size(); ++rank) {
      const HeldBox common = m_haves[me].meet(m_haves[rank]);
      if (rank != me && !common.is_empty())
        reject("the boxes that ranks ", me, " and ", rank, " have overlap in ", common.describe());
      covered += m_wants[me].meet(m_haves[rank]).cells();
    }
    if (covered < m_wants[me].cells())
      reject("the boxes that the ranks have leave a gap: they cover ", covered, " of the ",
             m_wants[me].cells(), " cells that this rank wants, ", m_wants[me].describe());
  }

  /// Says who else wants a part of this rank's box, if any rank does.
  std::string overlap_of_wants() const {
    const int me = m_state.rank();
    for (int rank = 0; rank < m_state.size(); ++rank) {
      const HeldBox common = m_wants[me].meet(m_wants[rank]);
      if (rank != me && !common.is_empty())
        return text(", as those of ranks ", me, " and ", rank, " do in ", common.describe());
    }
    return {};
  }

  bool sends(Direction direction, int from, int to) const {
    return !target(direction, to).meet(source(direction, from)).is_empty();
  }
  std::optional<TiledTransfer> transfer(Direction direction, int from, int to) const {
    return transfer_between(target(direction, to), source(direction, from), m_element_bytes,
                            m_state.platform().tuning().pipes);
  }

  /// How many pipes a transfer between two peers gets, so that each team has about one each way.
  int pipes(Direction direction, int from, int to, std::int64_t tiles) const {
    int targets = 0;
    int sources = 0;
    for (const int peer : m_state.peers().ranks) {
      targets += peer != from && sends(direction, from, peer) ? 1 : 0;
      sources += peer != to && sends(direction, peer, to) ? 1 : 0;
    }
    return static_cast<int>(std::clamp<std::int64_t>(
        m_state.peers().max_channels / std::max({targets, sources, 1}), 1, tiles));
  }

  std::int64_t record_bytes(const BoxTransfer& transfer) const {
    constexpr std::int64_t header_bytes = sizeof(RecordHeader);
    return align_up(header_bytes + transfer.tile_elements() * m_element_bytes,
                    alignof(ReceiverEnd));
  }

 private:
  const HeldBox& source(Direction direction, int rank) const {
    return (direction == Direction::Forward ? m_haves : m_wants)[rank];
  }
  const HeldBox& target(Direction direction, int rank) const {
    return (direction == Direction::Forward ? m_wants : m_haves)[rank];
  }

  const ContextState& m_state;
  std::int64_t m_element_bytes;
  std::vector<HeldBox> m_wants;
  std::vector<HeldBox> m_haves;
};

/// The memory for what one rank sends to another, which the two directions share.
struct Conduit {
  int pipes = 0;
  std::int64_t ring_bytes = 0;
  std::int64_t receiver_pitch = 0;  ///< from one pipe's ReceiverEnd to the next
  std::int64_t senders = 0;         ///< where the SenderEnds start in the sender's block
  std::int64_t receivers = 0;       ///< and the ReceiverEnds in the receiver's
  MessageSlot message{};            ///< instead of all that, through MPI
};

struct Neighbour {
  int rank;
  Conduit outgoing;
  Conduit incoming;
};

/// Places the pipes in the heap's block, and the messages in the buffer for MPI.
class BoxLayout {
 public:
  BoxLayout(const ContextState& state, const Decomposition& boxes, std::int64_t element_bytes)
      : m_state(state), m_boxes(boxes), m_element_bytes(element_bytes) {
    const int me = state.rank();
    for (int rank = 0; rank < state.size(); ++rank) {
      if (rank == me || (!boxes.sends(Direction::Forward, me, rank) &&
                         !boxes.sends(Direction::Forward, rank, me)))
        continue;
      Neighbour& neighbour =
          m_neighbours.emplace_back(Neighbour{rank, conduit(me, rank), conduit(rank, me)});
      if (!state.is_peer(rank)) {
        routes.outgoing.push_back(neighbour.outgoing.message);
        routes.incoming.push_back(neighbour.incoming.message);
        continue;
      }
      neighbour.outgoing.senders =
          take(heap_bytes, neighbour.outgoing.pipes * std::int64_t{sizeof(SenderEnd)});
      neighbour.incoming.receivers =
          take(heap_bytes, neighbour.incoming.pipes * neighbour.incoming.receiver_pitch);
      letters.push_back({rank, {neighbour.outgoing.senders, neighbour.incoming.receivers}, {0, 0}});
    }
  }

  void read_letters() {
    for (const Letter& letter : letters) {
      Neighbour& neighbour =
          *std::ranges::lower_bound(m_neighbours, letter.rank, {}, &Neighbour::rank);
      neighbour.incoming.senders = letter.incoming[0];
      neighbour.outgoing.receivers = letter.incoming[1];
    }
  }

  BoxSchedule schedule(Direction direction, std::byte* block,
                       const NeighbourMessages& messages) const {
    const int me = m_state.rank();
    const int size = m_state.size();
    BoxSchedule result;
    const auto add = [&](const TiledTransfer& tiled, int rank) {
      const BoxTransfer& transfer = result.transfers.on_host.emplace_back(tiled.transfer);
      result.elements += tiled.elements;
      BoxStream stream{};
      stream.tiles = tiled.tiles;
      stream.rank = rank;
      stream.other = code_of(m_state, rank);
      std::copy_n(&transfer.dimensions[0], 3, &stream.tiled[0]);
      stream.dimension_count = transfer.dimension_count;
      stream.transfer = result.transfers.size() - 1;
      return stream;
    };
    if (const auto tiled = m_boxes.transfer(direction, me, me))
      result.own.on_host.push_back(add(*tiled, me));

    for (const bool sends : {true, false}) {
      // The common order of the streams is by the distance from the sender up to the receiver.
      std::vector<Neighbour> ordered = m_neighbours;
      std::ranges::sort(ordered, {}, [&](const Neighbour& neighbour) {
        return (size + (sends ? neighbour.rank - me : me - neighbour.rank)) % size;
      });
      for (const Neighbour& neighbour : ordered) {
        const auto [from, to] =
            sends ? std::pair(me, neighbour.rank) : std::pair(neighbour.rank, me);
        const auto tiled = m_boxes.transfer(direction, from, to);
        if (!tiled) continue;
        const Conduit& conduit = sends ? neighbour.outgoing : neighbour.incoming;
        if (!m_state.is_peer(neighbour.rank)) {
          (sends ? result.packs : result.unpacks).on_host.push_back(add(*tiled, neighbour.rank));
          (sends ? result.routes.outgoing : result.routes.incoming).push_back(conduit.message);
          if (sends) result.outgoing_elements.push_back(tiled->elements);
          continue;
        }
        BoxStream stream = add(*tiled, neighbour.rank);
        stream.ring_bytes = conduit.ring_bytes;
        stream.record_bytes = m_boxes.record_bytes(tiled->transfer);
        stream.tile_step = m_boxes.pipes(direction, from, to, tiled->tiles);
        for (; stream.first_tile < stream.tile_step; ++stream.first_tile) {
          stream.sender =
              reinterpret_cast<SenderEnd*>(on_peer(m_state, from, block + conduit.senders)) +
              stream.first_tile;
          stream.receiver = reinterpret_cast<ReceiverEnd*>(on_peer(
              m_state, to, block + conduit.receivers + stream.first_tile * conduit.receiver_pitch));
          (sends ? result.sends : result.receives).on_host.push_back(stream);
        }
      }
    }

    const std::shared_ptr<GpuRuntime>& gpu = m_state.platform().gpu;
    result.transfers.upload(gpu, result.transfers.on_host);
    for (Table<BoxStream>* table : {&result.sends, &result.receives, &result.own})
      table->upload(gpu, table->on_host);
    for (const bool packs : {true, false}) {
      Table<BoxStream>& table = packs ? result.packs : result.unpacks;
      table.fill(gpu, [&](bool for_gpu) {
        std::vector<BoxStream> streams = table.on_host;
        for (std::size_t m = 0; m < streams.size(); ++m) {
          streams[m].message = messages.buffer(for_gpu) +
                               (packs ? result.routes.outgoing : result.routes.incoming)[m].start;
          streams[m].is_outgoing = packs;
        }
        return streams;
      });
    }
    return result;
  }

  std::int64_t heap_bytes = 0;
  Routes routes;
  std::vector<Letter> letters;

 private:
  static std::int64_t take(std::int64_t& used, std::int64_t bytes) {
    return std::exchange(used, used + bytes);
  }

  Conduit conduit(int from, int to) {
    const int rank = from == m_state.rank() ? to : from;
    Conduit result;
    std::int64_t record_bytes = 0;
    std::int64_t elements = 0;
    for (const Direction direction : both_directions) {
      const auto tiled = m_boxes.transfer(direction, from, to);
      if (!tiled) continue;
      elements = std::max(elements, tiled->elements);
      record_bytes = std::max(record_bytes, m_boxes.record_bytes(tiled->transfer));
      if (m_state.is_peer(rank))
        result.pipes = std::max(result.pipes, m_boxes.pipes(direction, from, to, tiled->tiles));
    }
    result.ring_bytes = record_bytes * m_state.platform().tuning().pipes.tiles_in_flight;
    result.receiver_pitch = std::int64_t{sizeof(ReceiverEnd)} + result.ring_bytes + record_bytes;
    if (m_state.is_peer(rank)) return result;
    constexpr std::int64_t signal_bytes = sizeof(Signal);
    const std::int64_t room = signal_bytes + align_up(elements * m_element_bytes, signal_bytes);
    result.message = {rank, take(m_mpi_bytes, room), room};
    return result;
  }

  const ContextState& m_state;
  const Decomposition& m_boxes;
  std::int64_t m_element_bytes;
  std::vector<Neighbour> m_neighbours;
  std::int64_t m_mpi_bytes = 0;
};

}  // namespace

RedistributionPlan::RedistributionPlan(PlanSetup& setup, const BoxFields& want,
                                       const BoxFields& have)
    : NeighbourPlan(setup) {
  const auto axes = static_cast<int>(want.begin.size());
  if (want.fields.empty() || have.fields.empty()) reject("a plan needs at least one field");
  put_axes_first(want.fields, axes);
  put_axes_first(have.fields, axes);
  m_want = HeldBox::of(want, "want");
  m_have = HeldBox::of(have, "have");
  m_element_bytes = want.fields[0].array.element_bytes;
  check_fields(want.fields, have.fields);

  const std::size_t words = HeldBox::words(m_want.dimensions);
  Cards cards(state().size(), 2 * words);
  for (int rank = 0; rank < state().size(); ++rank) {
    m_want.write(cards[rank].first(words));
    m_have.write(cards[rank].last(words));
  }
  setup.introduce(text("a Redistribution along ", axes, " axes"), want.fields.first(1), axes,
                  cards);
  const Decomposition boxes(state(), cards, axes, m_element_bytes);
  boxes.check_haves();

  BoxLayout layout(state(), boxes, m_element_bytes);
  const std::string overlap = boxes.overlap_of_wants();
  std::uint64_t wants_are_apart = overlap.empty() ? 1 : 0;
  std::byte* block = setup.allocate(layout.heap_bytes, layout.letters, &wants_are_apart);
  if (wants_are_apart == 0)
    m_why_not_backward = "it cannot go backward, since the wanted boxes overlap" + overlap;
  layout.read_letters();
  open_routes(layout.routes);
  for (const Direction direction : both_directions)
    m_schedules[static_cast<std::size_t>(direction)] =
        layout.schedule(direction, block, messages());
}

void RedistributionPlan::check_fields(std::span<const FieldView> outs,
                                      std::span<const FieldView> ins) const {
  if (outs.size() != ins.size())
    reject("there are ", outs.size(), " fields for the wanted box, and ", ins.size(),
           " for the other");
  const auto check = [&](std::span<const FieldView> fields, const HeldBox& box, const char* name) {
    require_unstaggered(fields);
    for (const FieldView& field : fields) {
      if (field.array.element_bytes > m_element_bytes)
        reject("the elements of ", name_of(field), " are larger than the plan's ", m_element_bytes,
               " bytes");
      const auto components = std::span(m_want.end).first(m_want.dimensions).subspan(box.axes);
      if (!std::ranges::equal(field.array.extents(box.axes), components))
        reject(name_of(field), " does not have the plan's components, ", components);
      for (int d = 0; d < box.axes && !box.is_empty(); ++d) {
        if (field.array.extent[d] != box.extent(d))
          reject(name_of(field), " does not fit the box `", name, "`, ", box.describe(),
                 ", along axis ", d);
      }
    }
  };
  check(outs, m_want, "want");
  check(ins, m_have, "have");
}

void RedistributionPlan::check_call(Direction direction, std::span<FieldView> targets,
                                    std::span<FieldView> sources) const {
  if (direction == Direction::Backward && !m_why_not_backward.empty()) reject(m_why_not_backward);
  put_axes_first(targets, axes());
  put_axes_first(sources, axes());
  direction == Direction::Forward ? check_fields(targets, sources) : check_fields(sources, targets);
  require_disjoint(targets);
  for (const FieldView& target : targets) {
    for (const FieldView& source : sources) {
      if (overlap(target.array, source.array))
        reject(name_of(target), " overlaps ", name_of(source), "; it cannot work in place");
    }
  }
}

}  // namespace Irida::Impl
