#include <impl/Irida_GemmChoices.hpp>

#include <Host/Irida_GemmTuning.hpp>
#include <impl/Irida_GemmCosts.hpp>
#include <impl/blas/Irida_BlasCall.hpp>
#include <impl/scratch/Irida_OperandCopies.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace Irida::Impl {
namespace {

/// Of a pipeline's tiles. More would save few handshakes, and lengthen the end of a call.
constexpr int max_batch = 4;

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
  bool vendor_is_ready;
  bool may_split_k = true;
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

  GemmCosts costs() const { return {shape, kernel, consensus, state}; }

  /// Whether a fused kernel would push its tiles, or its pieces of A.
  bool pushes() const {
    return asked.transfer == Transfer::Auto ? shape.fusion == Fusion::AllScatter
                                            : asked.transfer == Transfer::Push;
  }

  /// Peers can write a symmetric C and read a symmetric A, but reach no rank's scratch memory.
  bool is_zero_copy() const {
    return consensus.is_symmetric && (traits.gathers_a ? !pushes() : pushes());
  }

  /// With which a fused kernel would sum its tiles.
  Algorithm algorithm() const {
    if (!traits.takes_algorithm) return Algorithm::OneShot;
    if (asked.algorithm != Algorithm::Auto) return asked.algorithm;
    return state.size() > 2 ? Algorithm::TwoShot : Algorithm::OneShot;
  }

  /// The one that teams which only communicate would take.
  Route route() const {
    if (is_zero_copy()) return Route::ZeroCopy;
    if (state.size() == 1 || traits_of(algorithm()).passes_partial_results)
      return Route::TileByTile;
    return algorithm() == Algorithm::TwoShot ? Route::TwoShotPipeline : Route::Pipeline;
  }

  /// What Auto stands for. docs/performance.md says how this was measured.
  Overlap fastest_overlap() const {
    if (state.size() == 1) return Overlap::BulkSynchronous;
    if (!on_gpu) return has_small_k() ? Overlap::FusedSequential : Overlap::BulkSynchronous;
    return costs().fusion_pays(route()) ? Overlap::TeamSpecialized : Overlap::BulkSynchronous;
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
    if (!traits.sums) chosen.transfer = pushes() ? Transfer::Push : Transfer::Pull;
    if (traits.takes_algorithm) chosen.algorithm = algorithm();
    plan.task = traits.task;
    plan.order = consensus.order;
    plan.algorithm = algorithm();
    plan.push = pushes();
    plan.zero_copy = is_zero_copy();
    const bool exceeds_cache = shape.c.size() * shape.c.element_bytes > HostGemmTuning::cache_bytes;
    const bool is_contiguous = by_lines(shape.c, plan.order).stride[1] == shape.c.element_bytes;
    plan.non_temporal = !on_gpu && plan.zero_copy && plan.push && exceeds_cache && is_contiguous;
  }

  /// Each rank chooses this for itself.
  void choose_multiplier() {
    using Experimental::Multiplier;
    plan.by_vendor = false;
    if (!on_gpu) return;
    // The library cannot be held to a number of teams.
    const bool wants_vendor =
        asked.multiplier == Multiplier::Auto
            ? asked.teams == 0 && !own_loop_wins(shape, *kernel.gpu_tuning, state.size())
            : asked.multiplier == Multiplier::Vendor;
    // cuBLASLt needs whole vectors along K and along C.
    const bool suits_fp8 = shape.k() % 16 == 0 && has_aligned_rows(lines_of(shape.c), 16);
    const bool can_use_vendor = vendor_is_ready && in_bulk() && shape.k() > 0 && shape.alpha != 0 &&
                                is_blas_matrix(shape.c) && (shape.a.element_bytes > 1 || suits_fp8);
    plan.by_vendor = wants_vendor && can_use_vendor;
    chosen.multiplier = plan.by_vendor ? Multiplier::Vendor : Multiplier::Own;
  }

  bool splits_on_host() const {
    return shape.rows * shape.columns <= HostGemmTuning::max_split_elements &&
           shape.k() >= HostGemmTuning::min_split_k;
  }

  /// The slices follow from this rank's shape alone, and so do the bits of its product.
  void choose_slices(int tiles) {
    plan.parts = on_gpu && shape.is_complex() && !plan.by_vendor ? 2 : 1;
    plan.split = {};
    if (!may_split_k || shape.alpha == 0 || plan.by_vendor || tiles == 0) return;
    const std::int64_t k = shape.k() * plan.parts;
    std::int64_t slices = 1;
    if (on_gpu) {
      slices = std::min<std::int64_t>(kernel.gpu_tuning->split_teams / tiles,
                                      k / kernel.gpu_tuning->min_slice_k);
    } else if (splits_on_host()) {
      slices = std::min(HostGemmTuning::max_slices, k / HostGemmTuning::min_slice_k);
    }
    if (slices < 2) return;
    const auto slice_k = round_up<std::int64_t>(divide_up(k, slices), SplitK::slice_multiple);
    plan.split.slice_k = static_cast<int>(slice_k);
    plan.split.slices = static_cast<int>(divide_up(k, slice_k));
  }

  void choose_pieces() {
    const std::int64_t bytes =
        on_gpu ? kernel.gpu_tuning->piece_bytes : HostGemmTuning::piece_bytes;
    plan.pieces.shard = shape.a;
    plan.pieces.piece_columns = bytes / ShardPieces::piece_rows / shape.a.element_bytes;
    plan.pieces.across = static_cast<int>(divide_up(shape.a.extent[1], plan.pieces.piece_columns));
  }

  bool has_thin_side() const { return std::min(shape.rows, shape.columns) <= kernel.thin_rows; }

  /// The main loop's own tile or its transpose: the one that is asked for, or else one that is
  /// thin, or the one of which fewer are needed, or the one with the longer lines.
  TileShape gpu_tile(TileShape wanted) const {
    const TileShape wide{kernel.tile_rows, kernel.tile_columns};
    const TileShape tall{wide.columns, wide.rows};
    if (shape.is_complex()) return wide;  // B is expanded, so the operands cannot be swapped
    if (wanted.rows != wanted.columns && wanted.rows > 0 && wanted.columns > 0)
      return wanted.rows > wanted.columns ? tall : wide;
    if (has_thin_side()) return shape.rows <= shape.columns ? wide : tall;
    if (count(wide) != count(tall)) return count(wide) < count(tall) ? wide : tall;
    const Order order = traits.gathers_a ? shape.c.natural_order() : consensus.order;
    return order == Order::LastFastest ? wide : tall;
  }

  TileShape host_tile(TileShape wanted) const {
    TileShape tile{shape.rows, shape.columns};
    if (in_bulk()) {
      // One strip for each thread, or one slice of K, so that BLAS packs as little as it can.
      std::int64_t& longer = tile.rows > tile.columns ? tile.rows : tile.columns;
      longer = round_up(divide_up<std::int64_t>(longer, splits_on_host() ? 1 : consensus.teams),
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
    // A GPU's main loop makes a tall tile as the transpose of a wide one. It also transposes a
    // square tile if that makes it thin, or else if C is stored by columns.
    const bool turns_square = has_thin_side() ? shape.columns < shape.rows
                                              : shape.c.natural_order() == Order::FirstFastest;
    plan.swapped = on_gpu && !shape.is_complex() &&
                   (tile.rows == tile.columns ? turns_square : tile.rows != kernel.tile_rows);
    return tile;
  }

  /// For the patterns in which a team either computes or communicates.
  void split_teams(int items, int channels) {
    const int teams = consensus.teams;
    const bool is_free = asked.communication_teams == 0;
    int wanted = asked.communication_teams;
    if (is_free) {
      wanted = static_cast<int>(std::ceil(on_gpu ? costs().communication_teams(route())
                                                 : HostGemmTuning::communication_share * teams));
    }
    wanted = std::clamp(wanted, 1, std::max(std::min(teams - 1, channels), 1));
    plan.compute_teams = std::clamp(teams - wanted, 1, std::max(items, 1));
    if (is_free && !traits.gathers_a) {
      // If fewer teams finish the tiles in as many rounds, the spare ones communicate too.
      const int rounds = divide_up(items, plan.compute_teams);
      plan.compute_teams = divide_up(items, rounds);
      wanted = std::max(teams - plan.compute_teams, 1);
    }
    plan.communication_teams = std::min(wanted, channels);
    if (chosen.overlap == Overlap::ProducerConsumer) {
      const TeamSplit even = split_among_xcds({plan.compute_teams, plan.communication_teams}, teams,
                                              channels, plan.workspace.xcds);
      plan.compute_teams = even.compute;
      plan.communication_teams = even.communication;
    }
  }

  void choose_teams(int tiles) {
    // The tiles of all_gather_gemm may differ between ranks, so its channels must not depend on
    // them. In the others K may differ, so their teams must not depend on the slices.
    const int channels =
        traits.gathers_a ? plan.workspace.channels : std::min(plan.workspace.channels, tiles);
    const int items = tiles * plan.items_per_tile();
    switch (chosen.overlap) {
      case Overlap::Auto:  // has been replaced by now
      case Overlap::BulkSynchronous:
        plan.compute_teams = std::min(consensus.teams, items);
        return;
      case Overlap::FusedSequential:
        plan.teams_do_both = true;
        plan.communication_teams = std::min(consensus.teams, channels);
        plan.compute_teams = traits.gathers_a ? consensus.teams : plan.communication_teams;
        return;
      case Overlap::ProducerConsumer:
      case Overlap::TeamSpecialized:
        return split_teams(items, channels);
    }
  }

  /// It follows from sizes that all ranks share.
  void choose_pipeline(TileShape tile) {
    plan.pipeline = {};
    if (in_bulk() || plan.teams_do_both || !is_pipeline(route())) return;
    TileShape whole{shape.rows, shape.columns};
    if (traits.gathers_a) {
      tile = {ShardPieces::piece_rows, plan.pieces.piece_columns};
      whole = {shape.a.extent[0], shape.a.extent[1]};
    }
    const std::int64_t elements =
        std::min(tile.rows, whole.rows) * std::min(tile.columns, whole.columns);
    const std::int64_t element_bytes = (traits.gathers_a ? shape.a : shape.c).element_bytes;
    if (elements * element_bytes < 128) return;  // padding would take more room than the tiles
    const std::int64_t bytes = align_up(elements * element_bytes, 128);
    // With a push, all senders share the receiver's staging buffer.
    const std::int64_t room = plan.workspace.staging_bytes / (plan.push ? state.size() : 1);
    // A batch shares a handshake, but should not keep tiles from idle teams.
    std::int64_t wanted = 1;
    if (!traits.gathers_a) {
      const int at_a_time = on_gpu ? plan.compute_teams : static_cast<int>(count(tile));
      const int for_each_team = at_a_time / plan.communication_teams;
      wanted = std::clamp(for_each_team, 1, max_batch);
    }
    plan.pipeline = {static_cast<int>(std::min(wanted, room / bytes)), bytes};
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
    if (team_per_tile) plan.compute_teams = plan.items();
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
    choose_multiplier();
    const TileShape tile = choose_tile();
    choose_slices(static_cast<int>(count(tile)));
    choose_teams(static_cast<int>(count(tile)));
    choose_pipeline(tile);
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
  GemmShape shape{.fusion = request.fusion,
                  .c = request.c,
                  .a = request.a,
                  .b = transposed(request.b),
                  .alpha = request.alpha,
                  .input = request.precision,
                  .output = request.output,
                  .conjugates_a = request.a.conjugates,
                  .conjugates_b = request.b.conjugates};
  if (request.fusion == Fusion::AllScatter && request.dim == 1) {
    shape.transposed = true;
    shape.c = transposed(request.c);
    std::swap(shape.a, shape.b);
    std::swap(shape.conjugates_a, shape.conjugates_b);
  }
  const bool gathers_rows = traits_of(request.fusion).gathers_a && request.dim == 0;
  shape.rows = shape.a.extent[0] * (gathers_rows ? ranks : 1);
  shape.columns = shape.b.extent[0];
  if (gathers_rows || request.fusion == Fusion::ReduceScatter) shape.row_blocks = ranks;
  return shape;
}

bool may_overlap(const GemmShape& shape, const GemmConfig& asked, const GemmKernel& kernel,
                 const ContextState& state) {
  if (!state.all_are_peers() || asked.overlap == Overlap::BulkSynchronous) return false;
  // Only a heap in GPU memory tells that all ranks call on a GPU.
  if (asked.overlap != Overlap::Auto || state.platform().kind != HeapKind::Device) return true;
  return has_link_time_to_hide(shape, *kernel.gpu_tuning, state);
}

GemmConfig choose_plan(GemmPlan& plan, const GemmShape& shape, const GemmConfig& asked,
                       const GemmKernel& kernel, const GemmConsensus& consensus,
                       const ContextState& state, bool vendor_is_ready) {
  return GemmChooser{plan, shape, asked, kernel, consensus, state, vendor_is_ready}.choose();
}

GemmPlan plan_for_strip(GemmPlan plan, const GemmShape& strip, const GemmConfig& asked,
                        const GemmKernel& kernel, const GemmConsensus& consensus,
                        const ContextState& state) {
  GemmChooser{plan, strip, asked, kernel, consensus, state, plan.by_vendor, false}.choose();
  plan.c = strip.c;
  set_product(plan, strip);
  return plan;
}

void set_product(GemmPlan& plan, const GemmShape& shape) {
  plan.product = shape.b_is_expanded ? as_real_product(shape.product()) : shape.product();
  if (plan.swapped) plan.product = transposed(plan.product);
  // As in BLAS, an alpha of zero leaves A and B unread.
  if (shape.alpha == 0) plan.product.a.extent[1] = plan.product.b.extent[1] = 0;
}

TeamSplit split_among_xcds(TeamSplit wanted, int teams, int channels, int xcds) {
  const int most = round_down(std::min(teams - xcds, channels), xcds);
  if (xcds == 1 || most < xcds) return wanted;
  const int communication = std::min(round_up(wanted.communication, xcds), most);
  return {std::min(round_up(wanted.compute, xcds), round_down(teams - communication, xcds)),
          communication};
}

}  // namespace Irida::Impl
