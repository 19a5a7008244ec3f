// The soak's halos and exchanges.

#include <soak/Mix.hpp>

#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace Soak {
namespace {

using Imports = std::vector<Irida::Import>;
using Irida::Impl::text;

/// The field after a gather, by MPI.
Values gathered(const Mix& mix, const Imports& imports, Values field) {
  const Values all = mix.all_gathered(field);
  for (const Irida::Import& ghost : imports)
    field[ghost.to] = all[ghost.rank * std::ssize(field) + ghost.from];
  return field;
}

/// The field after a scatter with a sum, by MPI.
Values scattered(const Mix& mix, const Imports& imports, Values field) {
  const auto count = static_cast<int>(field.size());
  Values all(field.size() * mix.ctx.size());
  std::ranges::copy(field, all.begin() + std::int64_t{mix.ctx.rank()} * count);
  for (const Irida::Import& ghost : imports)
    all[std::int64_t{ghost.rank} * count + ghost.from] += field[ghost.to];
  MPI_Reduce_scatter_block(all.data(), field.data(), count, MPI_FLOAT, MPI_SUM, mix.comm);
  return field;
}

/// `along` is nothing, or an Irida::Axis.
template <class Plan, class View, class... Along>
void call(Mix& mix, const Ghosts<Plan>& ghosts, const Piece& piece, const View& field,
          bool scatters, Along... along) {
  const Exec exec;
  const bool split_phase = mix.pick_alone(2) == 0;
  mix.batch.fill(piece);
  const Plan& plan = ghosts.plan;
  const auto whole = [&] {
    scatters ? plan.scatter(exec, along..., Irida::Sum{}, field)
             : plan.gather(exec, along..., field);
  };
  const auto begin = [&] {
    scatters ? plan.scatter_begin(exec, along..., Irida::Sum{}, field)
             : plan.gather_begin(exec, along..., field);
  };
  const auto end = [&](const View& ended) {
    scatters ? plan.scatter_end(exec, along..., Irida::Sum{}, ended)
             : plan.gather_end(exec, along..., ended);
  };

  // An exception makes all ranks skip the end, and begin again. They are refused, and then end.
  const bool all_skip_end = mix.options.misbehaves && mix.pick(16) == 0;
  if (split_phase || all_skip_end) {
    mix.make_call(begin);
    if (all_skip_end)
      expect_error<Irida::InvalidArgument>("a second begin",
                                           [&] { split_phase ? begin() : whole(); });
    if (mix.options.misbehaves && mix.pick_alone(16) == 0) {
      const View shifted(field.data() + 1, field.layout());
      expect_error<Irida::InvalidArgument>("an end with another field", [&] { end(shifted); });
    }
    mix.make_call([&] { end(field); });
  } else {
    mix.make_call(whole);
  }
  mix.batch.expect(piece, [&mix, piece, imports = ghosts.imports, scatters] {
    return (scatters ? scattered : gathered)(mix, *imports, mix.batch.values(piece));
  });
}

/// For each ghost cell of `rank`, the rank and the cell that it mirrors in a call along `axis`, or
/// along both if that is 2.
Imports ghosts_of(const Irida::HaloConfig<2>& config, int rank,
                  const std::array<std::int64_t, 2>& extents, int axis) {
  const std::array coordinates{rank / config.ranks[1], rank % config.ranks[1]};
  Imports imports;
  for (std::int64_t cell = 0; cell < extents[0] * extents[1]; ++cell) {
    const std::array index{cell / extents[1], cell % extents[1]};
    Irida::Import ghost{0, 0, cell};
    int ghost_axes = 0;
    bool exists = true;
    for (int d = 0; d < 2; ++d) {
      int step = 0;  // towards the owner, along this axis
      if (index[d] < config.width[d]) {
        step = -1;
      } else if (index[d] >= extents[d] - config.width[d]) {
        step = 1;
      }
      if (axis == 1 - d) step = 0;
      const int neighbour = coordinates[d] + step;
      ghost_axes += step * step;
      exists = exists && (config.periodic[d] || (neighbour >= 0 && neighbour < config.ranks[d]));
      ghost.rank = ghost.rank * config.ranks[d] + (neighbour + config.ranks[d]) % config.ranks[d];
      ghost.from = ghost.from * extents[d] + index[d] - step * (extents[d] - 2 * config.width[d]);
    }
    if (exists && ghost_axes > 0 && (ghost_axes == 1 || config.corners)) imports.push_back(ghost);
  }
  return imports;
}

}  // namespace

void halo_call(Mix& mix, Direction direction) {
  Ghosts<Irida::Halo<2>>& ghosts = mix.halo;
  const bool renews = mix.pick(calls_per_plan) == 0 || !ghosts.imports;
  Irida::HaloConfig<2>& config = mix.halo_config;
  if (renews) {
    config = {.periodic = {true, mix.pick(2) == 0},
              .width = {1 + mix.pick(2), mix.pick(3)},
              .corners = mix.pick(2) == 0};
    MPI_Dims_create(mix.ctx.size(), 2, config.ranks.data());
    ghosts.rows = 6 + mix.pick(4);
    ghosts.columns = 6 + mix.pick_count(mix.largest() / 10 / mix.ctx.size());
  }
  const int axis = std::min(mix.pick(6), 2);
  mix.describe(text(ghosts.rows, " by ", ghosts.columns, " floats",
                    axis < 2 ? text(" along axis ", axis) : ""));
  const Piece piece = mix.batch.take(ghosts.rows * ghosts.columns, mix.pick_place());
  const Strided<float**> field = piece.as_matrix(ghosts.rows, ghosts.columns);
  if (renews) ghosts.plan = Irida::Halo<2>(mix.ctx, config, field);
  ghosts.imports = std::make_shared<Imports>(
      ghosts_of(config, mix.ctx.rank(), {ghosts.rows, ghosts.columns}, axis));
  const bool scatters = direction == Direction::Scatter;
  axis < 2 ? call(mix, ghosts, piece, field, scatters, Irida::Axis{axis})
           : call(mix, ghosts, piece, field, scatters);
}

void exchange_call(Mix& mix, Direction direction) {
  Ghosts<Irida::Exchange>& ghosts = mix.exchange;
  const bool renews = mix.pick(calls_per_plan) == 0 || !ghosts.imports;
  const int size = mix.ctx.size();
  if (renews) ghosts.rows = 1 + mix.pick_count(mix.largest() / 4 / size);
  mix.describe(text(ghosts.rows, " floats and their ghosts"));
  const Piece piece = mix.batch.take(2 * ghosts.rows, mix.pick_place());
  if (renews) {
    // The first comes from the next rank, so that every rank has a part in every call.
    Imports imports(1 + mix.pick_alone(ghosts.rows));
    for (std::int64_t i = 0; i < std::ssize(imports); ++i)
      imports[i] = {i == 0 ? (mix.ctx.rank() + 1) % size : mix.pick_alone(size),
                    mix.pick_alone(ghosts.rows), ghosts.rows + i};
    ghosts.plan = Irida::Exchange(mix.ctx, imports, piece.view);
    ghosts.imports = std::make_shared<Imports>(std::move(imports));
  }
  call(mix, ghosts, piece, piece.view, direction == Direction::Scatter);
}

}  // namespace Soak
