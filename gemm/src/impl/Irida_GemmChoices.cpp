#include <impl/Irida_GemmChoices.hpp>

#include <Host/Irida_NonTemporalCopy.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace Irida::Impl {
namespace {

struct TileShape {
  std::int64_t rows;
  std::int64_t columns;
};

std::int64_t tiles_in(const GemmShape& shape, TileShape tile) {
  return divide_up(shape.rows, tile.rows) * divide_up(shape.columns, tile.columns);
}

/// A core cannot compute while it copies. Fusing only saves a trip through memory, which a deep
/// product loses again by packing its operands for every tile.
bool is_shallow(const GemmShape& shape, const GemmConsensus& consensus) {
  return shape.fusion != Fusion::AllGather && consensus.longest <= 256;
}

bool exceeds_cache(const Matrix& matrix) {
  return matrix.size() * matrix.element_bytes > 16 << 20;
}

// docs/performance.md says how these were measured.
Overlap choose_overlap(const GemmShape& shape, bool on_gpu, const GemmConsensus& consensus,
                       const ContextState& state) {
  if (state.size() == 1) return Overlap::BulkSynchronous;
  const bool pushes = shape.fusion == Fusion::AllScatter && consensus.same_places;
  if (!on_gpu) {
    // Where a large C is read before it is written anyway, BLAS hides that behind its arithmetic.
    const bool reads_c =
        pushes && exceeds_cache(shape.c) && best_cold_stores() == ColdStores::Prefetched;
    return is_shallow(shape, consensus) && !reads_c ? Overlap::FusedSequential
                                                    : Overlap::BulkSynchronous;
  }
  // Pushing a tile is one copy, which a few teams can hide. A sum or a gather of tiles takes so
  // many teams that it gains nothing over a collective at full speed.
  const bool crosses_link = consensus.slow_link || !state.peers().share_one_gpu;
  return crosses_link && pushes ? Overlap::TeamSpecialized : Overlap::BulkSynchronous;
}

/// The part of a GPU's time that communication takes, from the microseconds that one team of an
/// H100 needs for 64 KiB and for 2^20 multiply-adds.
double communication_share(const GemmJob& job, const GemmShape& shape,
                           const GemmConsensus& consensus) {
  const auto size = static_cast<double>(shape.c.element_bytes);
  const auto ranks = static_cast<double>(job.workspace.peers.size);
  const bool sums = job.fusion == Fusion::AllReduce || job.fusion == Fusion::ReduceScatter;
  const double per_tile = sums ? 28 : job.fusion == Fusion::AllGather ? 4 : 2 + 2 * ranks;
  // Both are for one element of what is sent.
  const double moving = (job.direct || sums ? 1 : 3) * per_tile * size / 0x1p16;
  const double computing =
      (size == 2 ? 0.37 : 5.5) * static_cast<double>(consensus.longest) / 0x1p20;
  return moving / (moving + computing);
}

/// The loop's own tile or its transpose.
TileShape gpu_tile(const GemmShape& shape, TileShape asked, const GemmKernel& kernel, Order order) {
  const TileShape wide{kernel.tile_rows, kernel.tile_columns};
  const TileShape tall{wide.columns, wide.rows};
  if (asked.rows != asked.columns && asked.rows > 0 && asked.columns > 0)
    return asked.rows > asked.columns ? tall : wide;
  if (tiles_in(shape, wide) != tiles_in(shape, tall))
    return tiles_in(shape, wide) < tiles_in(shape, tall) ? wide : tall;
  return order == Order::LastFastest ? wide : tall;
}

TileShape host_tile(const GemmShape& shape, TileShape asked, Overlap overlap,
                    const GemmConsensus& consensus) {
  TileShape tile{shape.rows, shape.columns};
  if (overlap == Overlap::BulkSynchronous) {
    // One strip for each thread, so that BLAS packs as little as it can.
    std::int64_t& longer = tile.rows > tile.columns ? tile.rows : tile.columns;
    longer = round_up<std::int64_t>(divide_up<std::int64_t>(longer, consensus.teams), 16);
  } else {
    tile = {is_shallow(shape, consensus) ? 64 : 512, 512};
    if (consensus.order == Order::FirstFastest) std::swap(tile.rows, tile.columns);
  }
  return {std::min(asked.rows > 0 ? asked.rows : tile.rows, shape.rows),
          std::min(asked.columns > 0 ? asked.columns : tile.columns, shape.columns)};
}

void divide_teams(GemmJob& job, Overlap overlap, int asked, double share, int tiles,
                  const GemmConsensus& consensus) {
  const bool gathers = job.fusion == Fusion::AllGather;
  const int teams = consensus.teams;
  // The tiles of all_gather_gemm may differ between ranks, so its channels must not depend on them.
  const int channels = gathers ? job.workspace.channels : std::min(job.workspace.channels, tiles);
  job.teams_do_both = overlap == Overlap::FusedSequential;
  if (overlap == Overlap::BulkSynchronous) {
    job.computers = std::min(teams, tiles);
    job.communicators = 0;
  } else if (job.teams_do_both) {
    job.communicators = std::min(teams, channels);
    job.computers = gathers ? teams : job.communicators;
  } else {
    int wanted = asked > 0 ? asked : static_cast<int>(std::ceil(share * teams));
    wanted = std::clamp(wanted, 1, std::max(teams - 1, 1));
    job.computers = std::clamp(teams - wanted, 1, std::max(tiles, 1));
    if (asked == 0 && !gathers) {
      // Teams without which the product takes no more rounds are better used for communicating.
      job.computers = divide_up(tiles, divide_up(tiles, job.computers));
      wanted = std::max(teams - job.computers, 1);
    }
    job.communicators = std::min(wanted, channels);
  }
}

void choose_pieces(Gathering& gathering, const Matrix& shard) {
  constexpr std::int64_t piece_bytes = 64 << 10;
  gathering.shard = shard;
  gathering.piece_columns = piece_bytes / Gathering::piece_rows / shard.element_bytes;
  gathering.across = static_cast<int>(divide_up(shard.extent[1], gathering.piece_columns));
}

}  // namespace

GemmShape shape_of(const GemmRequest& request, int size) {
  GemmShape shape{request.fusion, request.c, request.a, transposed(request.b), false, 0, 0, 1};
  if (request.fusion == Fusion::AllScatter && request.dim == 1)
    shape = {request.fusion, transposed(request.c), shape.y, shape.x, true, 0, 0, 1};
  const bool gathers_rows = request.fusion == Fusion::AllGather && request.dim == 0;
  shape.rows = shape.x.extent[0] * (gathers_rows ? size : 1);
  shape.columns = shape.y.extent[0];
  if (gathers_rows || request.fusion == Fusion::ReduceScatter) shape.runs = size;
  return shape;
}

GemmConfig choose_for(GemmJob& job, const GemmShape& shape, const GemmConfig& asked,
                      const GemmKernel& kernel, const GemmConsensus& consensus,
                      const ContextState& state) {
  const bool on_gpu = kernel.launch != nullptr;
  const bool gathers = shape.fusion == Fusion::AllGather;
  const bool moves = gathers || shape.fusion == Fusion::AllScatter;
  GemmConfig chosen = asked;

  if (asked.overlap == Overlap::Auto)
    chosen.overlap = choose_overlap(shape, on_gpu, consensus, state);
  // Two kernels need room for two teams only where they run at once.
  if (consensus.teams == 1 && (chosen.overlap == Overlap::TeamSpecialized ||
                               (chosen.overlap == Overlap::ProducerConsumer && on_gpu))) {
    chosen.overlap = Overlap::FusedSequential;
  }
  if (!state.all_are_peers() || !consensus.same_kernels ||
      job.workspace.staging_bytes < 256 * state.size())
    chosen.overlap = Overlap::BulkSynchronous;
  const bool bulk = chosen.overlap == Overlap::BulkSynchronous;

  if (moves && asked.transfer == Transfer::Auto && !bulk)
    chosen.transfer = gathers ? Transfer::Pull : Transfer::Push;
  if (shape.fusion == Fusion::AllReduce && asked.algorithm == Algorithm::Auto && !bulk)
    chosen.algorithm = state.size() > 2 ? Algorithm::TwoShot : Algorithm::OneShot;
  job.fusion = bulk ? Fusion::None : shape.fusion;
  job.order = consensus.order;
  job.push = chosen.transfer == Transfer::Push;
  job.direct = moves && !bulk && consensus.same_places && job.push != gathers;
  job.streams = !on_gpu && job.direct && job.push && exceeds_cache(shape.c) &&
                by_lines(shape.c, job.order).stride[1] == shape.c.element_bytes;
  job.algorithm = shape.fusion == Fusion::AllReduce ? chosen.algorithm : Algorithm::OneShot;
  if (gathers) choose_pieces(job.gathering, shape.x);

  TileShape tile{asked.tile_rows, asked.tile_columns};
  if (shape.transposed) std::swap(tile.rows, tile.columns);
  tile = on_gpu ? gpu_tile(shape, tile, kernel, gathers ? shape.c.natural_order() : consensus.order)
                : host_tile(shape, tile, chosen.overlap, consensus);
  tile = {std::max<std::int64_t>(tile.rows, 1), std::max<std::int64_t>(tile.columns, 1)};
  // Tiles are counted in ints. Only a very small tile on the host can come near that.
  while (tiles_in(shape, tile) >= std::int64_t{1} << 29)
    (tile.rows < tile.columns ? tile.rows : tile.columns) *= 2;
  job.swapped =
      on_gpu && (tile.rows != kernel.tile_rows ||
                 (tile.rows == tile.columns && shape.c.natural_order() == Order::FirstFastest));

  divide_teams(job, chosen.overlap, asked.communication_teams,
               on_gpu ? communication_share(job, shape, consensus) : 0.25,
               static_cast<int>(tiles_in(shape, tile)), consensus);
  job.tiles = make_tile_order(shape.rows, shape.columns, static_cast<int>(tile.rows),
                              static_cast<int>(tile.columns), job.computers, bulk ? 1 : shape.runs);
  if (bulk && on_gpu && asked.teams == 0 && state.size() > 1 && state.peers().share_one_gpu) {
    // These teams wait for nobody, so the GPU may deal them out among its ranks as it sees fit.
    job.tiles = make_tile_order(shape.rows, shape.columns, job.tiles.tile_rows,
                                job.tiles.tile_columns, state.peers().gpu.compute_units, 1);
    job.computers = job.tiles.count();
  }
  if (job.direct && !gathers) {
    const int groups = divide_up(job.tiles.down, job.tiles.group);
    job.tiles.start = static_cast<int>(std::int64_t{groups} * state.rank() / state.size()) *
                      job.tiles.group * job.tiles.across;
  }

  chosen.tile_rows = static_cast<int>(shape.transposed ? tile.columns : tile.rows);
  chosen.tile_columns = static_cast<int>(shape.transposed ? tile.rows : tile.columns);
  chosen.communication_teams = job.teams_do_both ? 0 : job.communicators;
  chosen.teams = job.computers + chosen.communication_teams;
  return chosen;
}

}  // namespace Irida::Impl
