// From a grid of ranks to the links of a plan.

#include <Irida_Halo.hpp>

#include <impl/neighbour/ghosts/Irida_GhostPlan.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <limits>
#include <numeric>

namespace Irida::Impl {
namespace {

using Triple = std::array<int, 3>;
using Extents = std::array<std::int64_t, 3>;

struct Grid {
  int dimensions;
  Triple ranks{1, 1, 1};
  Triple periodic{};
  Triple width{};
  unsigned staggered = 0;  ///< a bit for each axis along which a field is
  bool corners;
  std::vector<int> rank_at;  ///< by place, with the last axis fastest

  std::string list(const Triple& values) const {
    return text(std::span(values).first(static_cast<std::size_t>(dimensions)));
  }

  /// The layers that only a staggered field has along `axis`.
  int extra(std::size_t axis) const { return static_cast<int>(staggered >> axis & 1); }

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
      if (step[d] != 0 && width[d] + extra(d) == 0) return -1;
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

void number_first_axis_fastest(Grid& grid) {
  const auto [first, second, third] = grid.ranks;
  for (int place = 0; place < first * second * third; ++place)
    grid.rank_at[static_cast<std::size_t>(place)] =
        place / third / second + first * (place / third % second + second * (place % third));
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
  if (request.rank_order == RankOrder::FirstFastest) {
    if (request.cartesian)
      reject("the communicator gives each rank's place; leave rank_order out of the configuration");
    number_first_axis_fastest(grid);
  }
  return grid;
}

/// Throws unless the fields fit `cells`, if the user has given those.
FieldShape shape_on(const Grid& grid, const HaloRequest& request) {
  put_axes_first(request.fields, grid.dimensions);
  FieldShape shape = shape_of(request.fields, grid.dimensions);
  if (std::ranges::min(request.cells) < 0)
    reject("cells is ", request.cells, ", but must not be negative");
  if (std::ranges::max(request.cells) > 0) {
    for (int d = 0; d < grid.dimensions; ++d)
      shape.extent[d] = request.cells[d] + std::int64_t{2} * grid.width[d];
  }
  check_fields(shape, request.fields);
  return shape;
}

/// A rank's part of the grid. Along each axis a field has `width` ghosts, an entry for each owned
/// cell, and `width` ghosts. A staggered field has one more entry before the upper ghosts, which is
/// a ghost too unless the grid ends there.
class Subdomain {
 public:
  Subdomain(const Grid& grid, const FieldShape& shape, int rank)
      : m_grid(grid), m_shape(shape), m_rank(rank), m_here(grid.coordinates_of(rank)) {
    for (int d = 0; d < grid.dimensions; ++d) {
      const int width = grid.width[d];
      owned[d] = shape.extent[d] - std::int64_t{2} * width;
      const bool has_lower_neighbour = m_here[d] > 0 || grid.periodic[d] != 0;
      const int needed = width + (has_lower_neighbour && !ends_grid(d) ? grid.extra(d) : 0);
      if (owned[d] >= needed) continue;
      reject("the subdomain is thinner than the halo: along axis ", d, " the fields have ",
             shape.extent[d], " cells, and a width of ", width,
             needed > width ? " with a staggered field" : "", " needs ", needed,
             " owned cells between the two layers of ghosts; use fewer ranks along it");
    }
  }

  /// `others` has the owned cells of each rank. Without it, this assumes that they fit.
  std::vector<GhostLink> links(const Cards* others, bool with_wide_faces) const {
    constexpr int directions = 27;
    std::vector<GhostLink> links;
    for (int direction = 0; direction < directions; ++direction) {
      const Triple step{direction / 9 - 1, direction / 3 % 3 - 1, direction % 3 - 1};
      const int rank = m_grid.neighbour(m_here, step);
      if (rank < 0) continue;
      if (others != nullptr) check_face(step, rank, (*others)[rank]);
      // What a rank sends to itself comes in at the opposite side.
      const Triple incoming = rank == m_rank ? Triple{-step[0], -step[1], -step[2]} : step;
      const auto cells = [&](bool wide) {
        return LinkCells{side(step, false, wide), side(incoming, true, wide)};
      };
      GhostLink link{rank, cells(false)};
      if (std::ranges::count(step, 0) == 2) {
        link.axis = std::abs(step[1] + 2 * step[2]);
        link.wide_cells = cells(with_wide_faces);
      }
      // Between two ranks a direction must pair with its opposite, so the higher lists them in
      // reverse.
      const auto same_rank = std::ranges::equal_range(links, rank, {}, &GhostLink::rank);
      links.insert(rank < m_rank ? same_rank.begin() : same_rank.end(), link);
    }
    return links;
  }

  Extents owned{1, 1, 1};

 private:
  bool ends_grid(int axis) const {
    return m_grid.periodic[axis] == 0 && m_here[axis] == m_grid.ranks[axis] - 1;
  }

  void check_face(const Triple& step, int rank, std::span<const std::int64_t> theirs) const {
    for (int d = 0; d < m_grid.dimensions; ++d) {
      if (step[d] != 0 || theirs[d] == owned[d]) continue;
      reject("the faces of two neighbours differ: along axis ", d, " this rank owns ", owned[d],
             " cells and rank ", rank, " owns ", theirs[d],
             ". Ranks with the same coordinate on an axis need the same extent along it");
    }
  }

  /// The owned cells at the face, edge or corner in the direction `step`, or the ghosts beyond
  /// them. A `wide` face also spans the ghosts of the other axes.
  Cells side(const Triple& step, bool ghosts, bool wide) const {
    Cells cells{{0, 0, 0}, {1, 1, 1}, Cells::box};
    double count = 1;
    for (int d = 0; d < m_grid.dimensions; ++d) {
      const std::int64_t width = m_grid.width[d];
      std::int64_t origin = (step[d] > 0 ? owned[d] : width) + (ghosts ? step[d] * width : 0);
      std::int64_t extent = width;
      // The extra layer goes from a rank's lower side to its neighbour's upper ghosts.
      bool has_extra = (step[d] > 0) == ghosts;
      if (step[d] == 0) {
        origin = wide ? 0 : width;
        extent = wide ? m_shape.extent[d] : owned[d];
        has_extra = wide || ends_grid(d);
      }
      const int extra = has_extra ? m_grid.extra(d) : 0;
      const int axis = m_shape.axis_of(d);
      cells.origin[axis] = origin;
      cells.extent[axis] = static_cast<std::int32_t>(extent + extra);
      cells.staggered |= extra << axis;
      count *= static_cast<double>(std::max<std::int64_t>(extent + extra, 1));
    }
    if (count > std::numeric_limits<std::int32_t>::max())
      reject("a face of the subdomain may have at most 2^31 - 1 ghosts");
    return cells;
  }

  const Grid& m_grid;
  const FieldShape& m_shape;
  int m_rank;
  Triple m_here;
};

std::string describe(const Grid& grid) {
  std::uint64_t placement = 0;
  for (const int rank : grid.rank_at) placement = hash_combine(placement, rank);
  return text("ranks ", grid.list(grid.ranks),
              std::ranges::is_sorted(grid.rank_at) ? "" : text(" in order ", placement),
              ", periodic ", grid.list(grid.periodic), " and width ", grid.list(grid.width),
              grid.corners ? " with corners" : " without corners");
}

std::shared_ptr<GhostPlan> make_halo_plan(PlanSetup& setup, HaloRequest request, bool is_minimal) {
  const ContextState& state = setup.state();
  std::vector<FieldView> fields(request.fields.begin(), request.fields.end());
  request.fields = fields;  // their dimensions get reordered, and there may be a second attempt
  Grid grid = make_grid(request, state.communicator());
  FieldShape shape = shape_on(grid, request);
  grid.staggered = shape.staggered;
  const Subdomain subdomain(grid, shape, state.rank());

  Cards cards(state.size(), subdomain.owned.size());
  for (int rank = 0; rank < state.size(); ++rank)
    std::ranges::copy(subdomain.owned, cards[rank].begin());
  const Ballot all =
      setup.introduce(describe(grid), request.fields, grid.dimensions, cards,
                      ghost_ballot(state, shape, subdomain.links(nullptr, !is_minimal)));
  shape.layout = all.bits;

  GhostLinks links{shape, request.fields, grid.dimensions, all,
                   subdomain.links(&cards, !is_minimal)};
  links.is_minimal = is_minimal;
  return std::make_shared<GhostPlan>(setup, links);
}

}  // namespace

std::shared_ptr<GhostPlan> plan_halo(ContextState& state, const HaloRequest& request) {
  bool is_heap_full = false;
  const auto attempt = [&] {
    return NeighbourPlan::create<GhostPlan>(state, "Irida::Halo", [&](PlanSetup& setup) {
      try {
        return make_halo_plan(setup, request, is_heap_full);
      } catch (const HeapFull&) {
        is_heap_full = true;
        throw;
      }
    });
  };
  // A heap that has been sized for the ghosts alone is enough for all but the calls along one axis.
  try {
    return attempt();
  } catch (const OutOfMemory&) {
    if (!is_heap_full) throw;
  }
  return attempt();
}

}  // namespace Irida::Impl
