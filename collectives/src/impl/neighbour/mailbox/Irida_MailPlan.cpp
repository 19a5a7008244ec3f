#include <impl/neighbour/mailbox/Irida_MailPlan.hpp>

#include <impl/util/Irida_Text.hpp>

#include <map>
#include <utility>

namespace Irida::Impl {
namespace {

/// Of every area and of every link's room, which is never empty, so that no message through MPI is.
constexpr std::int64_t mail_alignment = 128;

/// The words of a card, about its writer's links to its reader.
constexpr std::size_t link_count_word = 0, area_bytes_word = 1;

/// The numbers of this rank's links, by the rank that they go to.
std::map<int, std::vector<int>> sort_links(const MailRequest& request, int size) {
  constexpr double max_bytes = 0x1p50;
  std::map<int, std::vector<int>> numbers;
  double bytes = 0;
  for (int l = 0; l < std::ssize(request.links); ++l) {
    const auto [rank, capacity] = request.links[static_cast<std::size_t>(l)];
    if (rank < 0 || rank >= size)
      reject("link ", l, " goes to rank ", rank, ", but the context has ", size, " ranks");
    if (capacity < 0) reject("link ", l, " has a negative capacity, ", capacity);
    bytes += static_cast<double>(capacity) * static_cast<double>(request.shape.cell_bytes);
    if (bytes > max_bytes) reject("with link ", l, ", the capacities add up to more than 1 PiB");
    numbers[rank].push_back(l);
  }
  return numbers;
}

}  // namespace

/// The links from one rank to another; see Irida_MailRound.hpp.
class MailPlan::Area {
 public:
  /// `numbers` are the links' places in this rank's table of links or of sources.
  Area(int other_end, std::vector<int> link_numbers, std::span<const std::int64_t> link_capacities,
       const FieldShape& shape)
      : rank(other_end),
        numbers(std::move(link_numbers)),
        capacities(link_capacities.begin(), link_capacities.end()),
        starts{header_bytes(std::ssize(numbers))} {
    for (const std::int64_t capacity : capacities)
      starts.push_back(starts.back() + align_up(std::max<std::int64_t>(shape.room_for(capacity), 1),
                                                mail_alignment));
  }

  static std::int64_t header_bytes(std::int64_t links) {
    return align_up(std::int64_t{sizeof(Signal)} + 8 * links, mail_alignment);
  }
  std::int64_t bytes() const { return starts.back(); }

  /// Through MPI, only the used part of a message's last link is sent. So a message ends after each
  /// long link. This calls use(begin, end, n) for each, where n counts the links up to its end.
  template <class Use>
  void for_each_message(const Use& use) const {
    constexpr std::int64_t short_link_bytes = 4 << 10;
    std::int64_t begin = 0;
    for (std::size_t n = 1; n < numbers.size(); ++n) {
      if (starts[n] - starts[n - 1] > short_link_bytes)
        use(std::exchange(begin, starts[n]), starts[n], n);
    }
    use(begin, bytes(), numbers.size());
  }

  int rank;
  std::vector<int> numbers;
  std::vector<std::int64_t> capacities;
  std::vector<std::int64_t> starts;  ///< of each link's room, and then the end of the last
  /// Of the even rounds' area: in the block of the receiver's heap, or in the buffer for MPI.
  std::int64_t offset = 0;
};

struct MailPlan::Sizes final : MessageSizes {
  /// The end of an outgoing message.
  struct LastLink {
    std::int64_t start;  ///< of its room in the message
    int link;            ///< negative if the message has no link
  };

  bool are_sent() const override { return !veto || *veto == 0; }
  std::int64_t used_bytes(std::size_t message) const override {
    const auto [start, link] = last_links[message];
    const auto* of_links = reinterpret_cast<const std::int64_t*>(counts.data(false));
    return start + (link < 0 ? 0 : packed_bytes(of_links[link], cell_bytes, fields));
  }

  std::vector<LastLink> last_links;
  Buffer counts;
  std::int64_t cell_bytes = 0;
  std::int64_t fields = 0;
  std::shared_ptr<const std::uint64_t> veto;
};

MailPlan::MailPlan(PlanSetup& setup, const MailRequest& request)
    : NeighbourPlan(setup), m_shape(request.shape), m_sizes(std::make_shared<Sizes>()) {
  const ContextState& context = state();
  std::map<int, std::vector<int>> numbers = sort_links(request, context.size());
  const auto area_to = [&](int rank) {
    std::vector<std::int64_t> capacities;
    for (const int l : numbers[rank]) capacities.push_back(request.links[l].capacity);
    return Area(rank, numbers[rank], capacities, m_shape);
  };
  Cards cards(context.size(), 2);
  for (const auto& [rank, links] : numbers) {
    cards[rank][link_count_word] = std::ssize(links);
    cards[rank][area_bytes_word] = area_to(rank).bytes();
  }
  m_shape.layout =
      setup.introduce(request.description, request.fields, 1, cards, {m_shape.layout}).bits;

  // The block holds the count of rounds, the links' counts, the private memory, and then the areas.
  // A letter gives the place of its reader's area, and the capacities of the links to that rank.
  const std::int64_t private_offset = align_up(8 + 8 * std::ssize(request.links), mail_alignment);
  std::int64_t heap_bytes = private_offset + align_up(request.private_bytes, mail_alignment);
  std::int64_t mpi_bytes = 0;
  std::vector<Area> outgoing;
  std::vector<Letter> letters;
  for (int rank = 0; rank < context.size(); ++rank) {
    const std::int64_t sources = cards[rank][link_count_word];
    if (sources == 0 && !numbers.contains(rank)) continue;
    const Area& area = outgoing.emplace_back(area_to(rank));
    std::int64_t& end = context.is_peer(rank) ? heap_bytes : mpi_bytes;
    Letter& letter =
        letters.emplace_back(Letter{rank, {end}, std::vector<std::int64_t>(1 + sources)});
    letter.outgoing.insert(letter.outgoing.end(), area.capacities.begin(), area.capacities.end());
    const bool alternates = context.is_peer(rank) && rank != context.rank();
    end += std::max(cards[rank][area_bytes_word], Area::header_bytes(0)) * (alternates ? 2 : 1);
  }
  std::byte* block = setup.allocate(heap_bytes, letters);
  m_rounds = reinterpret_cast<std::uint64_t*>(block);
  m_private = block + private_offset;

  std::vector<Area> incoming;
  for (std::size_t n = 0; n < letters.size(); ++n) {
    const Letter& letter = letters[n];
    const auto capacities = std::span(letter.incoming).subspan(1);
    std::vector<int> sources;
    for (const std::int64_t capacity : capacities) {
      sources.push_back(static_cast<int>(m_source_list.size()));
      m_source_list.push_back({letter.rank, capacity});
    }
    incoming.emplace_back(letter.rank, sources, capacities, m_shape).offset = letter.outgoing[0];
    outgoing[n].offset = context.is_peer(letter.rank)
                             ? letter.incoming[0]
                             : std::exchange(mpi_bytes, mpi_bytes + outgoing[n].bytes());
  }
  make_routes(outgoing, incoming);
  make_tables(outgoing, incoming, block);
  if (uses_mpi())
    m_sizes->counts = Buffer::pinned(context.platform().gpu, 8 * request.links.size());
}

void MailPlan::make_routes(const std::vector<Area>& outgoing, const std::vector<Area>& incoming) {
  Routes routes;
  for (const Area& area : incoming) {
    if (state().is_peer(area.rank)) continue;
    area.for_each_message([&](std::int64_t begin, std::int64_t end, std::size_t) {
      routes.incoming.push_back({area.rank, area.offset + begin, end - begin});
    });
  }
  for (const Area& area : outgoing) {
    if (state().is_peer(area.rank)) continue;
    area.for_each_message([&](std::int64_t begin, std::int64_t end, std::size_t links) {
      routes.outgoing.push_back({area.rank, area.offset + begin, end - begin});
      using LastLink = Sizes::LastLink;
      m_sizes->last_links.push_back(
          links == 0 ? LastLink{end, -1}
                     : LastLink{area.starts[links - 1] - begin, area.numbers[links - 1]});
    });
  }
  open_routes(std::move(routes));
}

void MailPlan::make_tables(const std::vector<Area>& outgoing, const std::vector<Area>& incoming,
                           std::byte* block) {
  const ContextState& context = state();
  // The even and the odd rounds' area.
  const auto places_of = [&](const Area& area, bool is_outgoing, bool for_gpu) {
    if (!context.is_peer(area.rank)) {
      std::byte* place = messages().buffer(for_gpu) + area.offset;
      return std::pair(place, place);
    }
    std::byte* even =
        on_peer(context, is_outgoing ? area.rank : context.rank(), block + area.offset);
    return std::pair(even, even + (area.rank == context.rank() ? 0 : area.bytes()));
  };
  const auto fill_links = [&](Table<MailLink>& table, const std::vector<Area>& areas) {
    table.fill(context.platform().gpu, [&](bool for_gpu) {
      std::vector<MailLink> links;
      for (const Area& area : areas) links.resize(links.size() + area.numbers.size());
      for (const Area& area : areas) {
        const auto [even, odd] = places_of(area, &areas == &outgoing, for_gpu);
        auto* counts = reinterpret_cast<std::int64_t*>(even + sizeof(Signal));
        for (std::size_t n = 0; n < area.numbers.size(); ++n)
          links[area.numbers[n]] = {even + area.starts[n], counts + n, odd - even,
                                    area.capacities[n], area.rank};
      }
      return links;
    });
  };
  fill_links(m_links, outgoing);
  fill_links(m_sources, incoming);
  m_neighbours.fill(context.platform().gpu, [&](bool for_gpu) {
    const auto signal = [](std::byte* area) { return reinterpret_cast<Signal*>(area); };
    std::vector<MailNeighbour> neighbours;
    for (std::size_t n = 0; n < outgoing.size(); ++n) {
      if (outgoing[n].rank == context.rank()) continue;
      const auto [even_out, odd_out] = places_of(outgoing[n], true, for_gpu);
      const auto [even_in, odd_in] = places_of(incoming[n], false, for_gpu);
      neighbours.push_back({{signal(even_out), signal(odd_out)},
                            {signal(even_in), signal(odd_in)},
                            code_of(context, outgoing[n].rank)});
    }
    return neighbours;
  });
}

MailTables MailPlan::tables(bool for_gpu) const {
  return {m_links.data(for_gpu), m_sources.data(for_gpu), m_rounds,
          m_rounds + 1,          m_links.size(),          m_sources.size()};
}

MailJob MailPlan::job(const OperationScope& scope, CallId call) const {
  const bool for_gpu = scope.instance().is_gpu;
  return {scope.runtime().among_peers,
          call,
          tables(for_gpu),
          m_neighbours.data(for_gpu),
          m_neighbours.size(),
          state().rank(),
          reinterpret_cast<std::int64_t*>(m_sizes->counts.data(for_gpu))};
}

void MailPlan::send_through_mpi(const OperationScope& scope, CallId call, std::int64_t cell_bytes,
                                std::int64_t fields, std::shared_ptr<const std::uint64_t> veto) {
  if (!uses_mpi()) return;
  // The progress thread may still need those of an earlier call.
  const std::shared_ptr<Sizes> sizes = scope.defers() ? std::make_shared<Sizes>(*m_sizes) : m_sizes;
  sizes->cell_bytes = cell_bytes;
  sizes->fields = fields;
  sizes->veto = std::move(veto);
  messages().start(scope, call, sizes);
}

void MailPlan::receive_through_mpi(const OperationScope& scope) {
  if (uses_mpi()) messages().finish(scope);
}

bool MailPlan::peers_are_ready(const Channel& channel) const {
  const std::uint64_t round = *m_rounds;
  return std::ranges::all_of(m_neighbours.on_host, [&](const MailNeighbour& neighbour) {
    return neighbour.incoming[round & 1]->is_ready(channel, neighbour.other, round);
  });
}

}  // namespace Irida::Impl
