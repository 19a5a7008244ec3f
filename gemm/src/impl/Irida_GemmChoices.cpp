#include <impl/Irida_GemmChoices.hpp>

#include <Host/Irida_GemmTuning.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace Irida::Impl {
namespace {

struct TileShape {
  std::int64_t rows;
  std::int64_t columns;

  TileShape transposed_if(bool flip) const { return flip ? TileShape{columns, rows} : *this; }
};

/// The steps of choose_plan(), in their order. Each may read what those before it have chosen.
struct GemmChooser {
  GemmPlan& plan;
  const GemmShape& shape;
  const GemmConfig& asked;
  const GemmKernel& kernel;
  const GemmConsensus& consensus;
  const ContextState& state;
  FusionTraits traits = traits_of(shape.fusion);
  bool on_gpu = kernel.gpu_tuning != nullptr;
  GemmConfig chosen = asked;

  bool in_bulk() const { return chosen.overlap == Overlap::BulkSynchronous; }

  bool has_small_k() const {
    return !traits.gathers_a && consensus.max_free_extent <= HostGemmTuning::small_k;
  }

  std::int64_t count(TileShape tile) const {
    return divide_up(shape.rows, tile.rows) * divide_up(shape.columns, tile.columns);
  }

  /// What Auto stands for. docs/performance.md says how this was measured.
  Overlap fastest_overlap() const {
    if (state.size() == 1) return Overlap::BulkSynchronous;
    if (!on_gpu) return has_small_k() ? Overlap::FusedSequential : Overlap::BulkSynchronous;
    // Pushing a tile is one copy, which a few teams can hide. A sum or a gather of tiles takes so
    // many teams that it gains nothing over a collective at full speed.
    const bool pushes = shape.fusion == Fusion::AllScatter && consensus.is_symmetric;
    const bool crosses_link =
        state.platform().kind == HeapKind::Pinned || !state.peers().share_one_gpu;
    return pushes && crosses_link ? Overlap::TeamSpecialized : Overlap::BulkSynchronous;
  }

  /// The pattern that is asked for, or the nearest one that can run.
  Overlap possible_overlap() const {
    const bool can_stage = plan.workspace.staging_bytes >= 256 * state.size();
    if (!state.all_are_peers() || !consensus.same_kernels || !can_stage)
      return Overlap::BulkSynchronous;
    const Overlap wanted = asked.overlap == Overlap::Auto ? fastest_overlap() : asked.overlap;
    // On the host, the two kernels of ProducerConsumer run one after the other.
    const bool needs_two_teams =
        wanted == Overlap::TeamSpecialized || (wanted == Overlap::ProducerConsumer && on_gpu);
    return needs_two_teams && consensus.teams == 1 ? Overlap::FusedSequential : wanted;
  }

  /// How a kernel that communicates moves its data.
  void choose_transfer() {
    if (!traits.sums && asked.transfer == Transfer::Auto)
      chosen.transfer = traits.gathers_a ? Transfer::Pull : Transfer::Push;
    if (traits.takes_algorithm && asked.algorithm == Algorithm::Auto)
      chosen.algorithm = state.size() > 2 ? Algorithm::TwoShot : Algorithm::OneShot;
    plan.task = traits.task;
    plan.order = consensus.order;
    plan.algorithm = traits.takes_algorithm ? chosen.algorithm : Algorithm::OneShot;
    plan.push = chosen.transfer == Transfer::Push;

    // Peers can write a symmetric C and read a symmetric A, but reach no rank's scratch memory.
    const bool touches_callers_view = traits.gathers_a ? !plan.push : plan.push;
    plan.zero_copy = consensus.is_symmetric && touches_callers_view;
    const bool exceeds_cache = shape.c.size() * shape.c.element_bytes > HostGemmTuning::cache_bytes;
    const bool is_contiguous = by_lines(shape.c, plan.order).stride[1] == shape.c.element_bytes;
    plan.non_temporal = !on_gpu && plan.zero_copy && plan.push && exceeds_cache && is_contiguous;
  }

  void choose_pieces() {
    const std::int64_t bytes =
        on_gpu ? kernel.gpu_tuning->piece_bytes : HostGemmTuning::piece_bytes;
    plan.pieces.shard = shape.a;
    plan.pieces.piece_columns = bytes / ShardPieces::piece_rows / shape.a.element_bytes;
    plan.pieces.across = static_cast<int>(divide_up(shape.a.extent[1], plan.pieces.piece_columns));
  }

  /// The main loop's own tile or its transpose: the one that is asked for, or else the one of which
  /// fewer are needed, or else the one with the longer lines.
  TileShape gpu_tile(TileShape wanted) const {
    const TileShape wide{kernel.tile_rows, kernel.tile_columns};
    const TileShape tall{wide.columns, wide.rows};
    if (wanted.rows != wanted.columns && wanted.rows > 0 && wanted.columns > 0)
      return wanted.rows > wanted.columns ? tall : wide;
    if (count(wide) != count(tall)) return count(wide) < count(tall) ? wide : tall;
    const Order order = traits.gathers_a ? shape.c.natural_order() : consensus.order;
    return order == Order::LastFastest ? wide : tall;
  }

  TileShape host_tile(TileShape wanted) const {
    TileShape tile{shape.rows, shape.columns};
    if (in_bulk()) {
      // One strip for each thread, so that BLAS packs as little as it can.
      std::int64_t& longer = tile.rows > tile.columns ? tile.rows : tile.columns;
      longer = round_up(divide_up<std::int64_t>(longer, consensus.teams),
                        HostGemmTuning::strip_multiple);
    } else {
      tile = {HostGemmTuning::tile_side, HostGemmTuning::tile_side};
      if (has_small_k()) tile.rows = HostGemmTuning::small_k_tile_lines;
      tile = tile.transposed_if(consensus.order == Order::FirstFastest);
    }
    if (wanted.rows > 0) tile.rows = wanted.rows;
    if (wanted.columns > 0) tile.columns = wanted.columns;
    return {min(tile.rows, shape.rows), max<std::int64_t>(min(tile.columns, shape.columns), 1)};
  }

  TileShape choose_tile() {
    const TileShape wanted =
        TileShape{asked.tile_rows, asked.tile_columns}.transposed_if(shape.transposed);
    TileShape tile = on_gpu ? gpu_tile(wanted) : host_tile(wanted);
    // Tiles are counted in ints. Only a very small tile on the host can come near that limit.
    while (count(tile) >= 1 << 29) {
      std::int64_t& shorter = tile.rows < tile.columns ? tile.rows : tile.columns;
      shorter *= 2;
    }
    // A GPU's main loop makes a tall tile as the transpose of a wide one, and likewise a square
    // tile of a C that is stored by columns.
    const bool is_square_by_columns =
        tile.rows == tile.columns && shape.c.natural_order() == Order::FirstFastest;
    plan.swapped = on_gpu && (tile.rows != kernel.tile_rows || is_square_by_columns);
    return tile;
  }

  /// The part of all teams' time that communication takes.
  double communication_share() const {
    if (!on_gpu) return HostGemmTuning::communication_share;
    const GpuGemmTuning& tuning = *kernel.gpu_tuning;
    double us_per_64_kib = tuning.send_us + tuning.send_us_per_rank * plan.workspace.peers.size;
    if (traits.gathers_a) us_per_64_kib = tuning.gather_us;
    if (!plan.zero_copy) us_per_64_kib *= tuning.staging_factor;
    if (traits.sums) us_per_64_kib = tuning.sum_us;
    // Both times are for one element of the matrix that is communicated.
    const Matrix& moved = traits.gathers_a ? shape.a : shape.c;
    const double moving = us_per_64_kib * static_cast<double>(moved.element_bytes) / (64 << 10);
    const double computing =
        tuning.multiply_us * static_cast<double>(consensus.max_free_extent) / (1 << 20);
    return moving / (moving + computing);
  }

  /// For the patterns in which a team either computes or communicates.
  void split_teams(int tiles, int channels) {
    const int teams = consensus.teams;
    int wanted = asked.communication_teams;
    if (wanted == 0) wanted = static_cast<int>(std::ceil(communication_share() * teams));
    wanted = std::clamp(wanted, 1, std::max(teams - 1, 1));
    plan.compute_teams = std::clamp(teams - wanted, 1, std::max(tiles, 1));
    if (asked.communication_teams == 0 && !traits.gathers_a) {
      // If fewer teams finish the tiles in as many rounds, the spare ones communicate too.
      const int rounds = divide_up(tiles, plan.compute_teams);
      plan.compute_teams = divide_up(tiles, rounds);
      wanted = std::max(teams - plan.compute_teams, 1);
    }
    plan.communication_teams = std::min(wanted, channels);
  }

  void choose_teams(int tiles) {
    // The tiles of all_gather_gemm may differ between ranks, so its channels must not depend on
    // them.
    const int channels =
        traits.gathers_a ? plan.workspace.channels : std::min(plan.workspace.channels, tiles);
    switch (chosen.overlap) {
      case Overlap::Auto:  // has been replaced by now
      case Overlap::BulkSynchronous:
        plan.compute_teams = std::min(consensus.teams, tiles);
        return;
      case Overlap::FusedSequential:
        plan.teams_do_both = true;
        plan.communication_teams = std::min(consensus.teams, channels);
        plan.compute_teams = traits.gathers_a ? consensus.teams : plan.communication_teams;
        return;
      case Overlap::ProducerConsumer:
      case Overlap::TeamSpecialized:
        return split_teams(tiles, channels);
    }
  }

  void choose_tile_order(TileShape tile) {
    // Teams that wait for nobody need not all be resident. With one for each tile, a GPU that
    // several ranks share can divide itself among them as it sees fit.
    const bool shares_gpu = on_gpu && state.size() > 1 && state.peers().share_one_gpu;
    const bool team_per_tile = in_bulk() && shares_gpu && asked.teams == 0;
    const int teams_at_once = team_per_tile ? state.peers().gpu.compute_units : plan.compute_teams;
    plan.tiles = make_tile_order(shape.rows, shape.columns, static_cast<int>(tile.rows),
                                 static_cast<int>(tile.columns), teams_at_once,
                                 in_bulk() ? 1 : shape.row_blocks);
    if (team_per_tile) plan.compute_teams = plan.tiles.count();
    if (plan.zero_copy && !traits.gathers_a) {
      // The ranks do not wait for each other's tiles, so each starts at another group of rows.
      const std::int64_t groups = divide_up(plan.tiles.down, plan.tiles.group);
      const auto first_group = static_cast<int>(groups * state.rank() / state.size());
      plan.tiles.start = first_group * plan.tiles.group * plan.tiles.across;
    }
  }

  GemmConfig choose() {
    chosen.overlap = possible_overlap();
    plan.task = KernelTask::MultiplyOnly;
    if (!in_bulk()) choose_transfer();
    if (traits.gathers_a) choose_pieces();
    const TileShape tile = choose_tile();
    choose_teams(static_cast<int>(count(tile)));
    choose_tile_order(tile);

    chosen.tile_rows = static_cast<int>(tile.transposed_if(shape.transposed).rows);
    chosen.tile_columns = static_cast<int>(tile.transposed_if(shape.transposed).columns);
    chosen.communication_teams = plan.teams_do_both ? 0 : plan.communication_teams;
    chosen.teams = plan.compute_teams + chosen.communication_teams;
    return chosen;
  }
};

}  // namespace

GemmShape shape_of(const GemmRequest& request, int ranks) {
  GemmShape shape{
      .fusion = request.fusion, .c = request.c, .a = request.a, .b = transposed(request.b)};
  if (request.fusion == Fusion::AllScatter && request.dim == 1) {
    shape.transposed = true;
    shape.c = transposed(request.c);
    std::swap(shape.a, shape.b);
  }
  const bool gathers_rows = traits_of(request.fusion).gathers_a && request.dim == 0;
  shape.rows = shape.a.extent[0] * (gathers_rows ? ranks : 1);
  shape.columns = shape.b.extent[0];
  if (gathers_rows || request.fusion == Fusion::ReduceScatter) shape.row_blocks = ranks;
  return shape;
}

GemmConfig choose_plan(GemmPlan& plan, const GemmShape& shape, const GemmConfig& asked,
                       const GemmKernel& kernel, const GemmConsensus& consensus,
                       const ContextState& state) {
  return GemmChooser{plan, shape, asked, kernel, consensus, state}.choose();
}

}  // namespace Irida::Impl
