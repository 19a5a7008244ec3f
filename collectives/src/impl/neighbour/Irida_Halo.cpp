// From a grid of ranks to the links of a plan.

#include <Irida_Halo.hpp>

#include <impl/neighbour/Irida_NeighbourPlan.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <limits>
#include <numeric>

namespace Irida::Impl {
namespace {

constexpr const char* halo_class = "Irida::Halo";
using Triple = std::array<int, 3>;
using Extents = std::array<std::int64_t, 3>;

struct Grid {
  int dimensions;
  Triple ranks{1, 1, 1};
  Triple periodic{};
  Triple width{};
  bool corners;
  std::vector<int> rank_at;  ///< by place, with the last axis fastest

  std::string list(const Triple& values) const {
    return text(std::span(values).first(static_cast<std::size_t>(dimensions)));
  }

  Triple coordinates_of(int rank) const {
    const auto place = static_cast<int>(std::ranges::find(rank_at, rank) - rank_at.begin());
    return {place / ranks[2] / ranks[1], place / ranks[2] % ranks[1], place % ranks[2]};
  }

  /// The rank at `step` from `here`, where each entry of `step` is -1, 0 or 1. Negative if there is
  /// none, or the halo has no cells in that direction.
  int neighbour(const Triple& here, const Triple& step) const {
    const auto axes = 3 - std::ranges::count(step, 0);
    if (axes == 0 || (axes > 1 && !corners)) return -1;
    int place = 0;
    for (std::size_t d = 0; d < 3; ++d) {
      const int there = here[d] + step[d];
      if (step[d] != 0 && width[d] == 0) return -1;
      if ((there < 0 || there >= ranks[d]) && periodic[d] == 0) return -1;
      place = place * ranks[d] + (there + ranks[d]) % ranks[d];
    }
    return rank_at[static_cast<std::size_t>(place)];
  }
};

void read_cartesian(Grid& grid, MPI_Comm cartesian, const Communicator& comm) {
  int topology = MPI_UNDEFINED;
  int dimensions = 0;
  int relation = MPI_UNEQUAL;
  if (cartesian != MPI_COMM_NULL) MPI_Topo_test(cartesian, &topology);
  if (topology != MPI_CART)
    reject("the communicator is not Cartesian; make it with MPI_Cart_create");
  MPI_Cartdim_get(cartesian, &dimensions);
  if (dimensions != grid.dimensions)
    reject("the communicator has ", dimensions, " dimensions, and the Halo ", grid.dimensions);
  MPI_Comm_compare(cartesian, comm.handle(), &relation);
  if (relation == MPI_UNEQUAL) reject("the communicator does not have the context's processes");

  const Grid asked = grid;
  Triple coordinates{};
  MPI_Cart_get(cartesian, dimensions, grid.ranks.data(), grid.periodic.data(), coordinates.data());
  for (std::size_t d = 0; d < 3; ++d) {
    grid.periodic[d] = grid.periodic[d] != 0 ? 1 : 0;
    if ((asked.ranks[d] == 0 || asked.ranks[d] == grid.ranks[d]) &&
        asked.periodic[d] <= grid.periodic[d])
      continue;
    reject("the communicator has ranks ", grid.list(grid.ranks), " and periodic ",
           grid.list(grid.periodic), "; leave those two out of the configuration");
  }
  std::array<MPI_Group, 2> groups{};
  MPI_Comm_group(cartesian, &groups[0]);
  MPI_Comm_group(comm.handle(), &groups[1]);
  MPI_Group_translate_ranks(groups[0], comm.size(), asked.rank_at.data(), groups[1],
                            grid.rank_at.data());
  for (MPI_Group& group : groups) MPI_Group_free(&group);
}

Grid make_grid(const HaloRequest& request, const Communicator& comm) {
  Grid grid{.dimensions = static_cast<int>(request.ranks.size()),
            .corners = request.corners,
            .rank_at = std::vector<int>(static_cast<std::size_t>(comm.size()))};
  std::iota(grid.rank_at.begin(), grid.rank_at.end(), 0);
  std::ranges::copy(request.ranks, grid.ranks.begin());
  std::ranges::copy(request.periodic, grid.periodic.begin());
  std::ranges::copy(request.width, grid.width.begin());
  if (request.cartesian) read_cartesian(grid, *request.cartesian, comm);

  if (std::ranges::min(grid.ranks) < 1 ||
      1.0 * grid.ranks[0] * grid.ranks[1] * grid.ranks[2] != comm.size())
    reject("ranks is ", grid.list(grid.ranks),
           ", but must be positive and multiply to the context's ", comm.size(),
           " ranks; MPI_Dims_create finds such a grid");
  if (std::ranges::min(grid.width) < 0)
    reject("width is ", grid.list(grid.width), ", but must not be negative");
  return grid;
}

Extents owned_cells(const Grid& grid, const FieldShape& shape) {
  Extents owned{1, 1, 1};
  for (int d = 0; d < grid.dimensions; ++d) {
    owned[d] = shape.extent[d] - std::int64_t{2} * grid.width[d];
    if (owned[d] >= grid.width[d]) continue;
    reject(
        "the subdomain is thinner than the halo: along axis ", d, " the fields have ",
        shape.extent[d], " cells, and a width of ", grid.width[d],
        " needs that many owned cells between the two layers of ghosts; use fewer ranks along it");
  }
  return owned;
}

/// The owned cells at the face, edge or corner in the direction `step`, or the ghosts beyond them.
Cells side_of(const Grid& grid, const FieldShape& shape, const Extents& owned, const Triple& step,
              bool ghosts) {
  Cells cells{{0, 0, 0}, {1, 1, 1}, Cells::box};
  double count = 1;
  for (int d = 0; d < grid.dimensions; ++d) {
    const std::int64_t width = grid.width[d];
    const std::int64_t extent = step[d] == 0 ? owned[d] : width;
    cells.origin[shape.axis_of(d)] =
        (step[d] > 0 ? owned[d] : width) + (ghosts ? step[d] * width : 0);
    cells.extent[shape.axis_of(d)] = static_cast<std::int32_t>(extent);
    count *= static_cast<double>(std::max<std::int64_t>(extent, 1));
  }
  if (count > std::numeric_limits<std::int32_t>::max())
    reject("a face of the subdomain may have at most 2^31 - 1 ghosts");
  return cells;
}

std::vector<NeighbourLink> make_links(const Grid& grid, const FieldShape& shape,
                                      const std::vector<Extents>& owned, int me) {
  constexpr int directions = 27;
  const Triple here = grid.coordinates_of(me);
  std::vector<NeighbourLink> links;
  for (int direction = 0; direction < directions; ++direction) {
    const Triple step{direction / 9 - 1, direction / 3 % 3 - 1, direction % 3 - 1};
    const int rank = grid.neighbour(here, step);
    if (rank < 0) continue;
    for (int d = 0; d < grid.dimensions; ++d) {
      if (step[d] != 0 || owned[rank][d] == owned[me][d]) continue;
      reject("the faces of two neighbours differ: along axis ", d, " this rank owns ", owned[me][d],
             " cells and rank ", rank, " owns ", owned[rank][d],
             ". Ranks with the same coordinate on an axis need the same extent along it");
    }
    // What a rank sends to itself comes in at the opposite side.
    const Triple incoming = rank == me ? Triple{-step[0], -step[1], -step[2]} : step;
    const NeighbourLink link{rank, side_of(grid, shape, owned[me], step, false),
                             side_of(grid, shape, owned[me], incoming, true)};
    // Between two ranks a direction must pair with its opposite, so the higher lists them in
    // reverse.
    const auto same_rank = std::ranges::equal_range(links, rank, {}, &NeighbourLink::rank);
    links.insert(rank < me ? same_rank.begin() : same_rank.end(), link);
  }
  return links;
}

std::shared_ptr<NeighbourPlan> make_halo_plan(ContextState& state, const HaloRequest& request) {
  Communicator& comm = state.communicator();
  const Grid grid = make_grid(request, comm);

  std::uint64_t placement = 0;
  for (const int rank : grid.rank_at) placement = hash_combine(placement, rank);
  const std::string description =
      text("ranks ", grid.list(grid.ranks),
           std::ranges::is_sorted(grid.rank_at) ? "" : text(" in order ", placement), ", periodic ",
           grid.list(grid.periodic), " and width ", grid.list(grid.width),
           grid.corners ? " with corners" : " without corners");
  const FieldShape shape =
      agree_on_shape(comm, halo_class, description, grid.dimensions, request.fields);

  NeighbourJob job{};
  set_fields(job, shape, request.fields);
  const std::vector<Extents> owned = comm.all_gather(owned_cells(grid, shape), halo_class);
  const std::vector<NeighbourLink> links = make_links(grid, shape, owned, comm.rank());
  return std::make_shared<NeighbourPlan>(state, halo_class, shape, links,
                                         std::vector<std::int64_t>{});
}

}  // namespace

std::shared_ptr<NeighbourPlan> plan_halo(ContextState& state, const HaloRequest& request) {
  return create_plan(state, halo_class, [&] { return make_halo_plan(state, request); });
}

}  // namespace Irida::Impl
