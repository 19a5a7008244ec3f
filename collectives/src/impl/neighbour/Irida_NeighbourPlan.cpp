#include <impl/neighbour/Irida_NeighbourPlan.hpp>

#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

namespace Irida::Impl {
namespace {

struct PlanCounter : ContextExtension {
  std::uint64_t made = 0;
};

/// Where a link's messages lie.
struct LinkPlace {
  int chunks;
  int parts;  ///< how many chunks share each cell's components
  int signals;
  std::int64_t bytes;        ///< of one message
  std::int64_t inbox;        ///< in the heap's block, or for MPI in its buffer
  std::int64_t their_inbox;  ///< in a peer's block
};

/// Collective. The size of a chunk, which must be the same on all ranks.
std::int64_t choose_chunk_cells(ContextState& state, std::int64_t cells, const std::string& name) {
  const Tuning& tuning = state.platform().tuning();
  if (tuning.min_chunk_cells == tuning.max_chunk_cells) return tuning.min_chunk_cells;
  auto wanted = static_cast<std::uint64_t>(cells / (2 * state.peers().resident_teams));
  state.communicator().all_reduce({&wanted, 1}, MPI_MAX, name);
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(wanted), tuning.min_chunk_cells,
                                  tuning.max_chunk_cells);
}

/// Places the links' messages. The plan's block of the heap starts with each chunk's count of
/// calls, followed by two inboxes for each link to another peer, and one for each link to this
/// rank. The messages of the other links lie in the buffer for MPI.
class Layout {
 public:
  Layout(const ContextState& state, const std::vector<NeighbourLink>& links,
         std::int64_t chunk_cells, const FieldShape& shape)
      : m_state(state), m_links(links) {
    for (const NeighbourLink& link : links) {
      const bool own = link.rank == state.rank();
      const std::int64_t longer = std::max(link.exports.count(), link.imports.count());
      const std::int64_t each =
          chunk_cells / (own ? state.platform().tuning().local_chunk_divisor : 1);
      const std::int64_t wanted =
          std::max<std::int64_t>(divide_up(longer * shape.weight(), each), 1);
      const std::int64_t parts = divide_up(wanted, std::max<std::int64_t>(longer, 1));
      if (parts * longer > std::numeric_limits<int>::max())
        reject("the ghosts from rank ", link.rank, " are too large");
      const auto chunks = static_cast<int>(parts > 1 ? parts * longer : wanted);
      const int signals = own ? 0 : chunks;
      const auto header = static_cast<std::int64_t>(signals * sizeof(Signal));
      m_places.push_back(
          {chunks, static_cast<int>(parts), signals,
           header + align_up(packed_bytes(longer, shape.cell_bytes, max_fields), sizeof(Signal)), 0,
           0});
      remote_chunks += signals;
    }
    heap_bytes = align_up(remote_chunks * std::int64_t{8}, Workspace::margin);
    std::int64_t mpi_bytes = 0;
    for (std::size_t l = 0; l < links.size(); ++l) {
      const NeighbourLink& link = links[l];
      LinkPlace& place = m_places[l];
      if (state.is_peer(link.rank)) {
        place.inbox =
            std::exchange(heap_bytes, heap_bytes + place.bytes * (place.signals > 0 ? 2 : 1));
        continue;
      }
      place.inbox = std::exchange(mpi_bytes, mpi_bytes + place.bytes);
      if (routes.empty() || routes.back().rank != link.rank)
        routes.push_back({link.rank, place.inbox, 0, 0, {}, {}});
      const std::int64_t start = routes.back().start;
      const auto header = static_cast<std::int64_t>(place.signals * sizeof(Signal));
      routes.back() = {link.rank,    start,       mpi_bytes - start, place.inbox + header - start,
                       link.exports, link.imports};
    }
  }

  /// Collective. Tells each neighbour where its links have their inboxes here, and learns the same.
  void learn_neighbours_inboxes(const std::string& name) {
    Communicator::Lists inboxes(static_cast<std::size_t>(m_state.size()));
    for (std::size_t l = 0; l < m_links.size(); ++l)
      inboxes[m_links[l].rank].push_back(m_places[l].inbox);
    inboxes = m_state.communicator().all_to_all(inboxes, name);
    for (std::size_t l = m_links.size(); l-- > 0;) {
      m_places[l].their_inbox = inboxes[m_links[l].rank].back();
      inboxes[m_links[l].rank].pop_back();
    }
  }

  /// All chunks, with those to other ranks first. They are sorted by how far into their link they
  /// lie, so that opposite faces, which share cache lines, are copied at about the same time.
  std::vector<Chunk> chunks(std::byte* block, const NeighbourMessages& messages,
                            bool for_gpu) const {
    std::vector<std::tuple<bool, double, std::size_t, int>> order;
    for (std::size_t l = 0; l < m_links.size(); ++l) {
      for (int part = 0; part < m_places[l].chunks; ++part)
        order.emplace_back(m_places[l].signals == 0, 1.0 * part / m_places[l].chunks, l, part);
    }
    std::ranges::sort(order);

    const std::vector<int>& peers = m_state.peers().ranks;
    std::vector<Chunk> result;
    for (const auto& [own, progress, l, part] : order) {
      const NeighbourLink& link = m_links[l];
      const LinkPlace& place = m_places[l];
      const auto cut = [&, index = part / place.parts](const Cells& cells) {
        // A multiple of 16 cells keeps the chunks aligned, unless the cells are few and large.
        std::int64_t each = divide_up<std::int64_t>(cells.count(), place.chunks / place.parts);
        if (each > 64) each = align_up(each, 16);
        return ChunkCells{cells, static_cast<std::int32_t>(std::min(each * index, cells.count())),
                          static_cast<std::int32_t>(std::min(each * (index + 1), cells.count()))};
      };
      Chunk chunk{.exports = cut(link.exports),
                  .imports = cut(link.imports),
                  .signal = part,
                  .signals = place.signals,
                  .rank = link.rank,
                  .other = ~link.rank,
                  .part = part % place.parts,
                  .parts = place.parts};
      if (m_state.is_peer(link.rank)) {
        chunk.outbox =
            add_bytes(block + place.their_inbox, m_state.peer_table().offsets.host[link.rank]);
        chunk.inbox = block + place.inbox;
        chunk.parity_bytes = own ? 0 : place.bytes;
        chunk.other = static_cast<int>(std::ranges::lower_bound(peers, link.rank) - peers.begin());
      } else {
        chunk.outbox = messages.outboxes(for_gpu) + place.inbox;
        chunk.inbox = messages.inboxes(for_gpu) + place.inbox;
      }
      result.push_back(chunk);
    }
    return result;
  }

  int remote_chunks = 0;
  std::int64_t heap_bytes = 0;
  std::vector<NeighbourMessages::Route> routes;

 private:
  const ContextState& m_state;
  const std::vector<NeighbourLink>& m_links;
  std::vector<LinkPlace> m_places;
};

}  // namespace

NeighbourPlan::NeighbourPlan(ContextState& state, const std::string& name, const FieldShape& shape,
                             const std::vector<NeighbourLink>& links,
                             std::vector<std::int64_t> indices)
    : m_state(state.shared_from_this()),
      m_shape(shape),
      m_number(state.extension<PlanCounter>().made),
      m_gather_names{name + "::gather"},
      m_scatter_names{name + "::scatter"} {
  m_indices.on_host = std::move(indices);
  for (const NeighbourLink& link : links)
    m_cells += std::max(link.exports.count(), link.imports.count());

  Layout layout(state, links, choose_chunk_cells(state, m_cells * shape.weight(), name), shape);
  m_remote_chunks = layout.remote_chunks;
  auto block_bytes = static_cast<std::uint64_t>(layout.heap_bytes);
  state.communicator().all_reduce({&block_bytes, 1}, MPI_MAX, name);
  const std::array extents{static_cast<std::int64_t>(block_bytes)};

  m_block = BlockReference(state.allocate({"inboxes", "bytes", 1, Workspace::margin, name, extents},
                                          name.substr(name.rfind(':') + 1)));
  layout.learn_neighbours_inboxes(name);

  // The collectives use tag 0.
  const int tag = 1 + static_cast<int>(m_number % (Connection::farewell_tag - 1));
  m_messages = std::make_unique<NeighbourMessages>(state, tag, layout.routes);
  CallSequence::RefuseByMpi refuse;
  if (!m_messages->empty())
    refuse = [this](const std::string& function, const std::string&) {
      m_messages->refuse(function);
    };
  m_calls = std::make_shared<CallSequence>(state.status(), m_number, std::move(refuse));

  const std::shared_ptr<GpuRuntime>& gpu = state.platform().gpu;
  m_chunks.on_host = layout.chunks(m_block.get()->data, *m_messages, false);
  if (gpu) m_chunks.upload(gpu, layout.chunks(m_block.get()->data, *m_messages, true));
  m_indices.upload(gpu, m_indices.on_host);
}

std::shared_ptr<NeighbourPlan> create_plan(ContextState& state, const char* name,
                                           FunctionRef<std::shared_ptr<NeighbourPlan>()> make) {
  state.abandon_if_broken();
  std::shared_ptr<NeighbourPlan> plan;
  state.communicator().fail_together(name, [&] { plan = make(); });
  ++state.extension<PlanCounter>().made;
  plan->messages().add_partners();
  return plan;
}

void NeighbourPlan::make_reduce_tables() {
  struct Entry {
    std::array<std::int64_t, 3> index;
    int rank;
    std::int64_t link;
    ReduceSource source;
  };
  std::vector<Entry> entries;
  for (const Chunk& chunk : m_chunks.on_host) {
    if (chunk.part > 0) continue;
    const auto& [cells, first, last] = chunk.exports;
    const auto number = static_cast<std::int32_t>(&chunk - m_chunks.on_host.data());
    const auto link = static_cast<std::int64_t>(address_of(chunk.inbox));
    for (std::int32_t cell = first; cell < last; ++cell) {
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
  targets.upload(m_state->platform().gpu, targets.on_host);
  sources.upload(m_state->platform().gpu, sources.on_host);
  m_targets = std::move(targets);
  m_sources = std::move(sources);
}

void NeighbourPlan::set_tables(NeighbourJob& job, bool for_gpu) {
  if (job.scatters && m_targets.on_host.empty()) make_reduce_tables();
  job.chunks = m_chunks.data(for_gpu);
  job.indices = m_indices.data(for_gpu);
  job.sent = reinterpret_cast<std::uint64_t*>(m_block.get()->data);
  job.targets = m_targets.data(for_gpu);
  job.sources = m_sources.data(for_gpu);
  job.target_count = std::ssize(m_targets.on_host) - 1;
  job.remote_chunks = m_remote_chunks;
  job.own_chunks = static_cast<int>(m_chunks.on_host.size()) - m_remote_chunks;
}

}  // namespace Irida::Impl
