#include <impl/neighbour/ghosts/Irida_GhostPlan.hpp>

#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

namespace Irida::Impl {
namespace {

/// The cells of `link` in a call along `axis`, or in one along all. Null if it takes no part.
const LinkCells* cells_along(const GhostLink& link, std::optional<int> axis) {
  if (!axis) return &link.cells;
  return link.axis == axis ? &link.wide_cells : nullptr;
}

/// How many cells of a usual size, in long rows, take as long to copy as these.
std::int64_t work_of(const LinkCells& cells, const FieldShape& shape, const Tuning& tuning) {
  const auto has_short_rows = [](const Cells& box) {
    return box.extent[2] < 4 && box.count() >= 16;
  };
  const bool is_scattered = has_short_rows(cells.exports) || has_short_rows(cells.imports);
  return cells.longer() * shape.weight() * (is_scattered ? tuning.short_row_cost : 1);
}

/// The size of chunk that suits a rank with this much `work`, of which `part` is to be cut.
///
/// Little work is divided so that each team gets one chunk, to another rank or to this one. More is
/// divided so that each gets one of both kinds, since those take different times.
std::int64_t chunk_cells_for(const ContextState& state, const FieldShape& shape, std::int64_t work,
                             std::int64_t part) {
  const Tuning& tuning = state.platform().tuning();
  const std::int64_t teams = state.peers().resident_teams;
  const std::int64_t each =
      divide_up(work / teams <= tuning.single_chunk_cells ? work : part, teams);
  const std::int64_t fewest = std::max(
      tuning.min_chunk_cells, tuning.min_chunk_bytes / std::max<std::int64_t>(shape.cell_bytes, 8));
  return std::clamp(each, fewest, tuning.max_chunk_cells);
}

/// The same for the links to this rank itself, or for the others.
std::int64_t chunk_cells_for(const ContextState& state, const FieldShape& shape,
                             const std::vector<GhostLink>& links, bool own) {
  std::int64_t work = 0;
  std::int64_t part = 0;
  for (const GhostLink& link : links) {
    const std::int64_t each = work_of(link.largest(), shape, state.platform().tuning());
    work += each;
    if ((link.rank == state.rank()) == own) part += each;
  }
  return chunk_cells_for(state, shape, work, part);
}

/// One of `slices` equal slices, across the slowest axis that is long enough, or else the longest.
ChunkCells slice_of(const Cells& cells, int number, int slices) {
  ChunkCells slice{cells, {{0, 0, 0}, {cells.extent[0], cells.extent[1], cells.extent[2]}}};
  const std::int64_t enough =
      std::min<std::int64_t>(std::int64_t{2} * slices, std::ranges::max(cells.extent));
  int axis = 0;
  while (cells.extent[axis] < enough) ++axis;
  // Along a row, multiples of 16 cells keep the slices aligned, unless the cells are few and large.
  const std::int64_t length = cells.extent[axis];
  const std::int64_t multiple = axis == 2 && length / slices > 64 ? 16 : 1;
  const auto start = [&](int n) {
    return static_cast<std::int32_t>(std::min(round_up(length * n / slices, multiple), length));
  };
  slice.part.start[axis] = start(number);
  slice.part.extent[axis] = start(number + 1) - start(number);
  return slice;
}

/// The places in Ballot::maxima of the size of chunk that a rank would like, and of its ghosts.
constexpr std::size_t chunk_cells_word = 0, ghosts_word = 1;

/// Whether a plan gets inboxes for packets. All ranks give the same answer.
bool has_packets(const ContextState& state, const GhostLinks& given) {
  // They triple what the plan takes, which must not be much of a heap that has been sized tightly.
  constexpr std::uint64_t parts_of_heap = 128;
  const auto cell_bytes = static_cast<std::uint64_t>(given.shape.cell_bytes);
  return state.platform().kind == HeapKind::Device && !given.is_minimal &&
         std::ranges::all_of(given.fields,
                             [](const FieldView& field) { return field.alignment >= 4; }) &&
         std::cmp_less_equal(given.all.maxima[chunk_cells_word] * cell_bytes,
                             state.platform().tuning().max_packet_chunk_bytes) &&
         given.all.maxima[ghosts_word] * cell_bytes <= state.heap_region().bytes / parts_of_heap;
}

/// How a link is cut, and where its messages lie.
struct LinkPlace {
  int chunks;
  int parts;  ///< how many chunks share each cell's components
  int signals;
  std::int64_t bytes = 0;        ///< of one message in the heap
  std::int64_t inbox = 0;        ///< in the heap's block
  std::int64_t their_inbox = 0;  ///< in a peer's block
};

/// Places the links' messages. The plan's block of the heap starts with each chunk's count of
/// calls, and then of calls with packets. Two inboxes follow for each link to another peer, with
/// any for packets behind them, and one for each link to this rank. The messages of the other links
/// lie in the buffer for MPI.
class GhostLayout {
 public:
  GhostLayout(const ContextState& state, const GhostLinks& given)
      : m_state(state), m_shape(given.shape), m_links(given.links) {
    const std::int64_t own_cells = chunk_cells_for(state, m_shape, m_links, true) /
                                   state.platform().tuning().local_chunk_divisor;
    for (const GhostLink& link : m_links)
      m_places.push_back(
          cut(link, link.rank == state.rank()
                        ? own_cells
                        : static_cast<std::int64_t>(given.all.maxima[chunk_cells_word])));
    sort_chunks();
    const int inboxes = has_packets(state, given) ? 6 : 2;
    heap_bytes = align_up(std::ssize(m_order) * 2 * 8, Workspace::margin);
    std::vector<MessageSlot>& slots = routes.incoming;
    for (std::size_t l = 0; l < m_links.size(); ++l) {
      const int rank = m_links[l].rank;
      LinkPlace& place = m_places[l];
      if (state.is_peer(rank)) {
        place.inbox =
            std::exchange(heap_bytes, heap_bytes + place.bytes * (place.signals > 0 ? inboxes : 1));
        continue;
      }
      if (slots.empty() || slots.back().rank != rank) slots.push_back({rank, m_mpi_bytes, 0});
      slots.back().room += place.bytes;
      m_mpi_bytes += place.bytes;
    }
    for (const MessageSlot& slot : slots)
      routes.outgoing.push_back({slot.rank, m_mpi_bytes + slot.start, slot.room});
  }

  /// Tells each neighbour where its links have their inboxes here.
  void write_letters(std::vector<Letter>& letters) const {
    std::size_t next = 0;
    for (std::size_t l = 0; l < m_links.size(); ++l) {
      if (l == 0 || m_links[l].rank != m_links[l - 1].rank) ++next;
      if (letters.size() < next) letters.push_back({m_links[l].rank});
      letters[next - 1].outgoing.push_back(m_places[l].inbox);
      letters[next - 1].incoming.push_back(0);
    }
  }

  void read_letters(std::vector<Letter>& letters) {
    auto letter = letters.rbegin();
    for (std::size_t l = m_links.size(); l-- > 0;) {
      if (letter->rank != m_links[l].rank) ++letter;
      m_places[l].their_inbox = letter->incoming.back();
      letter->incoming.pop_back();
      letter->outgoing.pop_back();
    }
  }

  LinkSet links_along(std::optional<int> axis, std::byte* block,
                      const NeighbourMessages& messages) const {
    LinkSet set;
    // Where each link lies in the buffer for MPI.
    std::vector<std::int64_t> starts(m_links.size());
    std::int64_t start = 0;
    for (std::size_t l = 0; l < m_links.size(); ++l) {
      const int rank = m_links[l].rank;
      const LinkCells* cells = cells_along(m_links[l], axis);
      if (cells == nullptr) continue;
      set.cells += cells->longer();
      if (m_state.is_peer(rank)) continue;
      if (set.routes.empty() || set.routes.incoming.back().rank != rank) {
        const auto route = std::ranges::lower_bound(routes.incoming, rank, {}, &MessageSlot::rank);
        set.routes.incoming.push_back(*route);
        set.routes.outgoing.push_back(routes.outgoing[route - routes.incoming.begin()]);
        set.last_links.emplace_back();
        start = route->start;
      }
      const int signals = m_places[l].signals;
      set.last_links.back() = {start + message_bytes(signals, 0) - set.routes.incoming.back().start,
                               *cells};
      starts[l] = std::exchange(start, start + message_bytes(signals, cells->longer()));
    }

    set.chunks.fill(m_state.platform().gpu, [&](bool for_gpu) {
      std::vector<Chunk> chunks;
      for (const auto& [own, group, progress, l, number] : m_order) {
        const LinkCells* cells = cells_along(m_links[l], axis);
        if (cells == nullptr) continue;
        Chunk& chunk = chunks.emplace_back(chunk_of(l, *cells, number));
        const LinkPlace& place = m_places[l];
        if (m_state.is_peer(chunk.rank)) {
          chunk.outbox = on_peer(m_state, chunk.rank, block + place.their_inbox);
          chunk.inbox = block + place.inbox;
          chunk.parity_bytes = own ? 0 : place.bytes;
        } else {
          chunk.inbox = messages.buffer(for_gpu) + starts[l];
          chunk.outbox = chunk.inbox + m_mpi_bytes;
        }
      }
      return chunks;
    });
    set.sent = reinterpret_cast<std::uint64_t*>(block);
    for (const auto& [own, group, progress, l, number] : m_order) {
      if (own) continue;
      if (!axis || group == *axis) ++set.remote_chunks;
      if (axis && group < *axis) ++set.sent;
    }
    return set;
  }

  std::size_t chunks() const { return m_order.size(); }

  std::int64_t heap_bytes = 0;
  Routes routes;

 private:
  std::int64_t message_bytes(int signals, std::int64_t cells) const {
    constexpr std::int64_t signal_bytes = sizeof(Signal);
    return signals * signal_bytes +
           (cells == 0 ? 0 : align_up(m_shape.room_for(cells), signal_bytes));
  }

  LinkPlace cut(const GhostLink& link, std::int64_t chunk_cells) const {
    const bool own = link.rank == m_state.rank();
    const LinkCells& cells = link.largest();
    const std::int64_t longer = cells.longer();
    const std::int64_t wanted = std::max<std::int64_t>(
        work_of(cells, m_shape, m_state.platform().tuning()) / chunk_cells, 1);
    const std::int64_t slices = std::clamp<std::int64_t>(
        std::max(std::ranges::max(cells.exports.extent), std::ranges::max(cells.imports.extent)), 1,
        wanted);
    const std::int64_t parts = m_shape.weight() > 1 ? wanted / slices : 1;
    if (parts * slices > std::numeric_limits<int>::max())
      reject("the ghosts from rank ", link.rank, " are too large");
    const auto chunks = static_cast<int>(parts * slices);
    const int signals = own ? 0 : chunks;
    return {chunks, static_cast<int>(parts), signals, message_bytes(signals, longer)};
  }

  /// Chunks to other ranks come first, and those along one axis together. Those are sorted by how
  /// far into their link they lie, so that opposite faces, which share cache lines, are copied at
  /// about the same time.
  void sort_chunks() {
    constexpr int no_axis = 3;
    for (std::size_t l = 0; l < m_links.size(); ++l) {
      const LinkPlace& place = m_places[l];
      for (int number = 0; number < place.chunks; ++number)
        m_order.emplace_back(place.signals == 0, m_links[l].axis.value_or(no_axis),
                             1.0 * number / place.chunks, l, number);
    }
    std::ranges::sort(m_order);
  }

  /// A chunk that has no messages yet.
  Chunk chunk_of(std::size_t link, const LinkCells& cells, int number) const {
    const LinkPlace& place = m_places[link];
    const int slices = place.chunks / place.parts;
    return {.exports = slice_of(cells.exports, number / place.parts, slices),
            .imports = slice_of(cells.imports, number / place.parts, slices),
            .signal = number,
            .signals = place.signals,
            .rank = m_links[link].rank,
            .other = code_of(m_state, m_links[link].rank),
            .share = {number % place.parts, place.parts}};
  }

  const ContextState& m_state;
  const FieldShape& m_shape;
  const std::vector<GhostLink>& m_links;
  std::vector<LinkPlace> m_places;
  /// For each chunk: whether it is to this rank, its axis, its progress, its link and its number.
  std::vector<std::tuple<bool, int, double, std::size_t, int>> m_order;
  std::int64_t m_mpi_bytes = 0;  ///< of all incoming messages, which the outgoing ones follow
};

}  // namespace

Ballot ghost_ballot(const ContextState& state, const FieldShape& shape,
                    const std::vector<GhostLink>& links) {
  Ballot ballot{.bits = shape.layout};
  ballot.maxima[chunk_cells_word] = chunk_cells_for(state, shape, links, false);
  for (const GhostLink& link : links) ballot.maxima[ghosts_word] += link.largest().longer();
  return ballot;
}

Ballot ghost_ballot(const ContextState& state, const FieldShape& shape, std::int64_t ghosts) {
  Ballot ballot{.bits = shape.layout};
  ballot.maxima[chunk_cells_word] =
      chunk_cells_for(state, shape, ghosts * shape.weight(), ghosts * shape.weight());
  ballot.maxima[ghosts_word] = ghosts;
  return ballot;
}

GhostPlan::GhostPlan(PlanSetup& setup, GhostLinks& links)
    : NeighbourPlan(setup),
      m_shape(links.shape),
      m_gather_names{setup.name() + "::gather"},
      m_scatter_names{setup.name() + "::scatter"},
      m_ready_name(setup.name() + "::ready"),
      m_fields_hash(hash_of(links.fields, m_shape.dimensions)),
      m_is_minimal(links.is_minimal) {
  GhostLayout layout(state(), links);
  layout.write_letters(links.letters);
  std::byte* block = setup.allocate(layout.heap_bytes, links.letters);
  layout.read_letters(links.letters);
  if (has_packets(state(), links))
    m_sent_in_packets = reinterpret_cast<std::uint64_t*>(block) + layout.chunks();
  open_routes(layout.routes);
  m_sets.push_back(layout.links_along(std::nullopt, block, messages()));
  for (int axis = 0; axis < links.axes; ++axis)
    m_sets.push_back(layout.links_along(axis, block, messages()));
}

void GhostPlan::set_indices(std::vector<std::int64_t> indices) {
  m_shape.extent[0] = indices.empty() ? 0 : std::ranges::max(indices) + 1;
  m_indices.on_host = std::move(indices);
  m_indices.upload(state().platform().gpu, m_indices.on_host);
}

LinkSet& GhostPlan::links_along(std::optional<int> axis) {
  if (!axis) return m_sets.front();
  if (*axis < 0 || *axis >= std::ssize(m_sets) - 1)
    reject("there is no axis ", *axis, "; the grid has ", m_sets.size() - 1);
  if (m_is_minimal)
    throw OutOfMemory(
        "when this plan was made, the heap had no room for calls along one axis, whose faces span "
        "the other axes' ghosts. Raise heap_bytes or IRIDA_HEAP_SIZE");
  return m_sets[static_cast<std::size_t>(*axis) + 1];
}

void GhostPlan::make_reduce_tables(LinkSet& links) const {
  struct Entry {
    std::array<std::int64_t, 3> index;
    int rank;
    std::int64_t link;
    ReduceSource source;
  };
  std::vector<Entry> entries;
  for (const Chunk& chunk : links.chunks.on_host) {
    if (chunk.signal > 0) continue;  // a link's first chunk stands for it all
    const Cells& cells = chunk.exports.cells;
    const auto number = static_cast<std::int32_t>(&chunk - links.chunks.on_host.data());
    const auto link = static_cast<std::int64_t>(address_of(chunk.inbox));
    for (std::int32_t cell = 0; cell < cells.count(); ++cell) {
      const std::int32_t row = cell / cells.extent[2];
      const std::int64_t k =
          cells.list == Cells::box ? cell % cells.extent[2] : m_indices.on_host[cells.list + cell];
      entries.push_back({{cells.origin[0] + row / cells.extent[1],
                          cells.origin[1] + row % cells.extent[1], cells.origin[2] + k},
                         chunk.rank,
                         link,
                         {number, cell}});
    }
  }
  // This fixes the order of the reduction: by rank, then by link, which the inboxes' addresses
  // follow.
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    return std::tie(entry.index, entry.rank, entry.link, entry.source.cell);
  });

  Table<ReduceTarget> targets;
  Table<ReduceSource> sources;
  for (std::size_t e = 0; e < entries.size(); ++e) {
    const std::array<std::int64_t, 3>& index = entries[e].index;
    if (e == 0 || index != entries[e - 1].index)
      targets.on_host.push_back({{index[0], index[1], index[2]}, std::ssize(sources.on_host)});
    sources.on_host.push_back(entries[e].source);
  }
  targets.on_host.push_back({{}, std::ssize(sources.on_host)});
  targets.upload(state().platform().gpu, targets.on_host);
  sources.upload(state().platform().gpu, sources.on_host);
  links.targets = std::move(targets);
  links.sources = std::move(sources);
}

void GhostPlan::set_tables(GhostJob& job, LinkSet& links, std::uint64_t fields_hash, bool for_gpu) {
  if (job.scatters && links.targets.on_host.empty()) make_reduce_tables(links);
  job.chunks = links.chunks.data(for_gpu);
  job.indices = m_indices.data(for_gpu);
  const bool uses_packets = m_sent_in_packets != nullptr && !job.scatters &&
                            &links == &m_sets.front() && fields_hash == m_fields_hash;
  job.sent = uses_packets ? m_sent_in_packets : links.sent;
  job.sent_without_packets = uses_packets ? links.sent : nullptr;
  job.targets = links.targets.data(for_gpu);
  job.sources = links.sources.data(for_gpu);
  job.target_count = std::ssize(links.targets.on_host) - 1;
  job.remote_chunks = links.remote_chunks;
  job.own_chunks = links.chunks.size() - links.remote_chunks;
}

}  // namespace Irida::Impl
