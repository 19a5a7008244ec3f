// From what each rank imports or exports to the links of a plan.
//
// A rank's letter to a neighbour lists the entries there that it has named: the owned ones of its
// imports, or the ghosts of its exports. A link's cells are those that the ghosts' rank listed,
// followed by those that the owner listed.

#include <Irida_Exchange.hpp>

#include <impl/neighbour/ghosts/Irida_GhostPlan.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <map>

namespace Irida::Impl {
namespace {

using Entries = std::vector<std::int64_t>;

/// What this rank has listed about one neighbour.
struct Listed {
  Entries here;   ///< the ghosts of its imports, or the owned entries of its exports
  Entries there;  ///< their counterparts
};

/// The words of a card: how many ghosts its writer has listed, by the way that a gather moves them.
constexpr std::size_t to_writer = 0, from_writer = 1;

std::map<int, Listed> sort_by_rank(const ExchangeRequest& request, std::int64_t entries, int size) {
  std::map<int, Listed> listed;
  std::size_t number = 0;
  const auto add = [&](bool imports, int rank, std::int64_t here, std::int64_t there) {
    const char* kind = imports ? "import " : "export ";
    if (rank < 0 || rank >= size)
      reject(kind, number, imports ? " is from rank " : " goes to rank ", rank,
             ", but the context has ", size, " ranks");
    if (here < 0 || here >= entries)
      reject(kind, number, imports ? " goes to entry " : " is from entry ", here,
             ", but the fields have ", entries);
    Listed& lists = listed[rank];
    lists.here.push_back(here);
    lists.there.push_back(there);
    ++number;
  };
  for (const Import& ghost : request.imports) add(true, ghost.rank, ghost.to, ghost.from);
  for (const Export& ghost : request.exports) add(false, ghost.rank, ghost.from, ghost.to);
  return listed;
}

std::span<const std::int64_t> list_of(const Cells& cells, const Entries& indices) {
  return std::span(indices).subspan(cells.list, cells.count());
}

void check_links(const std::vector<GhostLink>& links, const Entries& indices,
                 std::int64_t entries) {
  const auto check_range = [&](std::int64_t entry, int rank, const char* verb) {
    if (entry < 0 || entry >= entries)
      reject("the fields have ", entries, " entries, but rank ", rank, verb, entry);
  };
  Entries ghosts;
  for (const GhostLink& link : links) {
    for (const std::int64_t entry : list_of(link.cells.imports, indices)) {
      check_range(entry, link.rank, " exports to entry ");
      ghosts.push_back(entry);
    }
  }
  std::ranges::sort(ghosts);
  if (const auto twice = std::ranges::adjacent_find(ghosts); twice != ghosts.end())
    reject("two imports go to entry ", *twice, ", or two exports do; a ghost has one owner");
  for (const GhostLink& link : links) {
    for (const std::int64_t entry : list_of(link.cells.exports, indices)) {
      check_range(entry, link.rank, " imports entry ");
      if (std::ranges::binary_search(ghosts, entry))
        reject("entry ", entry, " is a ghost, but rank ", link.rank,
               " imports it; import it from its owner");
    }
  }
}

std::shared_ptr<GhostPlan> make_exchange_plan(PlanSetup& setup, const ExchangeRequest& request) {
  const ContextState& state = setup.state();
  put_axes_first(request.fields, 1);
  require_unstaggered(request.fields);
  FieldShape shape = shape_of(request.fields, 1);
  shape.may_be_longer = true;
  std::map<int, Listed> listed = sort_by_rank(request, shape.extent[0], state.size());
  const bool lists_imports = request.exports.empty();

  Cards cards(state.size(), 2);
  for (const auto& [rank, lists] : listed)
    cards[rank][lists_imports ? to_writer : from_writer] = std::ssize(lists.here);
  const std::int64_t ghosts = std::ssize(request.imports) + std::ssize(request.exports);
  const Ballot all =
      setup.introduce("an Exchange", request.fields, 1, cards, ghost_ballot(state, shape, ghosts));
  shape.layout = all.bits;

  GhostLinks links{shape, request.fields, 0, all};
  std::int64_t index_count = 0;
  const auto next_list = [&](std::int64_t count, int rank) {
    if (!std::in_range<std::int32_t>(count)) reject("the ghosts from rank ", rank, " are too many");
    return Cells{{0, 0, 0},
                 {1, 1, static_cast<std::int32_t>(count)},
                 std::exchange(index_count, index_count + count)};
  };
  for (int rank = 0; rank < state.size(); ++rank) {
    const std::span<const std::int64_t> card = cards[rank];
    const std::int64_t theirs = card[to_writer] + card[from_writer];
    if (theirs == 0 && !listed.contains(rank)) continue;
    const std::int64_t mine = std::ssize(listed[rank].here);
    links.links.push_back({rank,
                           {next_list(card[to_writer] + (lists_imports ? 0 : mine), rank),
                            next_list(card[from_writer] + (lists_imports ? mine : 0), rank)}});
    links.letters.push_back({rank, std::move(listed[rank].there), Entries(theirs)});
  }
  auto plan = std::make_shared<GhostPlan>(setup, links);

  Entries indices;
  indices.reserve(static_cast<std::size_t>(index_count));
  for (const Letter& letter : links.letters) {
    const auto append_if = [&](bool condition, const Entries& entries) {
      if (condition) indices.insert(indices.end(), entries.begin(), entries.end());
    };
    const bool they_list_imports = cards[letter.rank][to_writer] > 0;
    append_if(they_list_imports, letter.incoming);
    // This ends the link's exports, or starts its imports.
    append_if(true, listed[letter.rank].here);
    append_if(!they_list_imports, letter.incoming);
  }
  check_links(links.links, indices, shape.extent[0]);
  plan->set_indices(std::move(indices));
  return plan;
}

}  // namespace

std::shared_ptr<GhostPlan> plan_exchange(ContextState& state, const ExchangeRequest& request) {
  return NeighbourPlan::create<GhostPlan>(state, "Irida::Exchange", [&](PlanSetup& setup) {
    return make_exchange_plan(setup, request);
  });
}

}  // namespace Irida::Impl
