// From what each rank imports to the links of a plan.

#include <Irida_Exchange.hpp>

#include <impl/neighbour/Irida_NeighbourPlan.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

constexpr const char* exchange_class = "Irida::Exchange";

/// Returns the ghosts in ascending order.
std::vector<std::int64_t> check_imports(std::span<const Import> imports, std::int64_t entries,
                                        int size) {
  std::vector<std::int64_t> ghosts;
  for (const Import& wanted : imports) {
    if (wanted.rank < 0 || wanted.rank >= size)
      reject("import ", ghosts.size(), " is from rank ", wanted.rank, ", but the context has ",
             size, " ranks");
    if (wanted.to < 0 || wanted.to >= entries)
      reject("import ", ghosts.size(), " goes to entry ", wanted.to, ", but the fields have ",
             entries);
    ghosts.push_back(wanted.to);
  }
  std::ranges::sort(ghosts);
  if (const auto twice = std::ranges::adjacent_find(ghosts); twice != ghosts.end())
    reject("two imports go to entry ", *twice, "; a ghost has one owner");
  return ghosts;
}

void check_exports(const Communicator::Lists& exports, const std::vector<std::int64_t>& ghosts,
                   std::int64_t entries) {
  for (std::size_t rank = 0; rank < exports.size(); ++rank) {
    for (const std::int64_t entry : exports[rank]) {
      if (entry < 0 || entry >= entries)
        reject("the fields have ", entries, " entries, but rank ", rank, " imports entry ", entry);
      if (std::ranges::binary_search(ghosts, entry))
        reject("entry ", entry, " is a ghost, but rank ", rank,
               " imports it; import it from its owner");
    }
  }
}

std::shared_ptr<NeighbourPlan> make_exchange_plan(ContextState& state,
                                                  std::span<const Import> imports,
                                                  std::span<const FieldView> fields) {
  Communicator& comm = state.communicator();
  FieldShape shape = agree_on_shape(comm, exchange_class, "an Exchange", 1, fields);
  shape.may_be_longer = true;

  Communicator::Lists from(static_cast<std::size_t>(comm.size()));
  Communicator::Lists to(from.size());
  NeighbourJob job{};
  set_fields(job, shape, fields);
  const std::vector<std::int64_t> ghosts = check_imports(imports, shape.extent[0], comm.size());
  for (const Import& wanted : imports) {
    from[static_cast<std::size_t>(wanted.rank)].push_back(wanted.from);
    to[static_cast<std::size_t>(wanted.rank)].push_back(wanted.to);
  }

  const Communicator::Lists exports = comm.all_to_all(from, exchange_class);

  std::vector<NeighbourLink> links;
  std::vector<std::int64_t> indices;
  check_exports(exports, ghosts, shape.extent[0]);
  const auto listed = [&](const std::vector<std::int64_t>& entries) {
    const Cells cells{
        {0, 0, 0}, {1, 1, static_cast<std::int32_t>(entries.size())}, std::ssize(indices)};
    indices.insert(indices.end(), entries.begin(), entries.end());
    return cells;
  };
  for (std::size_t rank = 0; rank < to.size(); ++rank) {
    if (exports[rank].empty() && to[rank].empty()) continue;
    links.push_back({static_cast<int>(rank), listed(exports[rank]), listed(to[rank])});
  }
  shape.extent[0] = indices.empty() ? 0 : std::ranges::max(indices) + 1;
  return std::make_shared<NeighbourPlan>(state, exchange_class, shape, links, std::move(indices));
}

}  // namespace

std::shared_ptr<NeighbourPlan> plan_exchange(ContextState& state, std::span<const Import> imports,
                                             std::span<const FieldView> fields) {
  return create_plan(state, exchange_class,
                     [&] { return make_exchange_plan(state, imports, fields); });
}

}  // namespace Irida::Impl
