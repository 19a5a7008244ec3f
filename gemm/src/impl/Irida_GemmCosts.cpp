#include <impl/Irida_GemmCosts.hpp>

#include <algorithm>

namespace Irida::Impl {

namespace {

/// Of this rank's product, or of its shard of A.
double communicated_bytes(const GemmShape& shape) {
  return static_cast<double>(traits_of(shape.fusion).gathers_a
                                 ? shape.a.size() * shape.a.element_bytes
                                 : shape.rows * shape.columns * shape.c.element_bytes);
}

/// Microseconds for which the link is busy.
double time_on_link(const GemmShape& shape, const GpuTransferTuning& costs,
                    const ContextState& state) {
  const double ranks = state.size();
  // How many times its own bytes a rank receives, and how many it must give.
  double received = ranks - 1;
  double given = 1;
  if (traits_of(shape.fusion).sums) {
    given = (shape.fusion == Fusion::AllReduce ? ranks : ranks - 1) / ranks;
    received *= (shape.fusion == Fusion::AllReduce ? 2 : 1) / ranks;
  }
  const double bytes = communicated_bytes(shape);
  const bool share_one_gpu = state.peers().share_one_gpu;
  if (state.platform().kind != HeapKind::Pinned)
    return share_one_gpu ? 0 : received * bytes / costs.gpu_link_bytes_per_us;
  // What it gives to host memory crosses its link as well.
  return (share_one_gpu ? ranks : 1) * (given + received) * bytes / costs.host_link_bytes_per_us;
}

}  // namespace

bool has_link_time_to_hide(const GemmShape& shape, const GpuGemmTuning& tuning,
                           const ContextState& state) {
  return time_on_link(shape, tuning.transfers, state) > tuning.transfers.launch_us;
}

GemmCosts::GemmCosts(const GemmShape& shape, const GemmKernel& kernel,
                     const GemmConsensus& consensus, const ContextState& state)
    : m_shape(shape),
      m_kernel(kernel),
      m_tuning(*kernel.gpu_tuning),
      m_consensus(consensus),
      m_state(state),
      m_traits(traits_of(shape.fusion)),
      m_columns(m_traits.gathers_a ? consensus.max_free_extent : shape.columns),
      m_k(m_traits.gathers_a ? shape.k() : consensus.max_free_extent) {}

double GemmCosts::multiplying(std::int64_t rows, std::int64_t columns) const {
  const double multiply_adds = static_cast<double>(rows) * static_cast<double>(columns) *
                               static_cast<double>(m_k) * (m_shape.is_complex() ? 4 : 1);
  return m_tuning.multiply_us * multiply_adds / (1 << 20);
}

double GemmCosts::moving(Route route) const {
  const GpuTransferTuning& costs = m_tuning.transfers;
  double us_per_64_kib = m_traits.sums ? costs.sum_us : costs.exchange_us;
  if (route == Route::ZeroCopy) us_per_64_kib = costs.gather_us;
  if (is_pipeline(route)) {
    // The part of each other rank's tiles that a rank reads.
    double part = m_shape.fusion == Fusion::ReduceScatter ? 1.0 / m_state.size() : 1;
    if (route == Route::TwoShotPipeline) part = 2.0 / m_state.size();
    us_per_64_kib = costs.exchange_us * part * (m_state.size() - 1);
  }
  if (m_state.platform().kind == HeapKind::Pinned) us_per_64_kib *= costs.host_link_slowdown;
  const bool only_writes = route == Route::ZeroCopy && !m_traits.gathers_a;
  if (only_writes) us_per_64_kib = costs.send_us + costs.send_us_per_rank * m_state.size();
  return us_per_64_kib * communicated_bytes(m_shape) / (64 << 10);
}

double GemmCosts::communication_teams(Route route) const {
  const double to_move = moving(route);
  if (to_move == 0) return 0;
  const double with_product = (to_move + multiplying(m_shape.rows, m_columns)) / m_consensus.teams;
  return to_move / std::max(with_product, time_on_link(m_shape, m_tuning.transfers, m_state));
}

bool GemmCosts::fusion_pays(Route route) const {
  if (!has_link_time_to_hide(m_shape, m_tuning, m_state) || m_columns == 0) return false;
  const GpuTransferTuning& costs = m_tuning.transfers;
  const double link = time_on_link(m_shape, costs, m_state);
  const double teams = m_consensus.teams;
  const double speedup = m_consensus.all_have_vendor ? m_tuning.vendor_speedup : 1;
  const double in_bulk = multiplying(m_shape.rows, m_columns) / speedup / teams + link;

  // The link is idle during one round of tiles, or the teams are during its transfer.
  const std::int64_t rows = round_up<std::int64_t>(m_shape.rows, m_kernel.tile_rows);
  const std::int64_t columns = round_up<std::int64_t>(m_columns, m_kernel.tile_columns);
  const double round = multiplying(m_kernel.tile_rows, m_kernel.tile_columns);
  const double busy =
      (costs.slowdown_of_product * multiplying(rows, columns) + moving(route)) / teams;
  double efficiency = route == Route::ZeroCopy ? 1 : costs.exchange_efficiency;
  if (route == Route::TileByTile) efficiency = costs.sum_efficiency;
  const double fused = std::max(busy, link / efficiency) + round + costs.launch_us;
  return fused < in_bulk;
}

bool own_loop_wins(const GemmShape& shape, const GpuGemmTuning& tuning, int ranks) {
  if (ranks == 1 && shape.k() <= tuning.launch_bound_k &&
      shape.rows * shape.columns <= tuning.launch_bound_elements)
    return true;
  const auto is_aligned = [](const Matrix& m) { return has_aligned_rows(lines_of(m), 16); };
  const double multiply_adds = static_cast<double>(shape.rows) *
                               static_cast<double>(shape.columns) * static_cast<double>(shape.k());
  const std::int64_t shortest = std::min({shape.rows, shape.columns, shape.k()});
  return tuning.unaligned_side > 0 && shortest >= tuning.unaligned_side &&
         multiply_adds >= tuning.unaligned_multiply_adds &&
         !(is_aligned(shape.a) && is_aligned(shape.b) && is_aligned(shape.c));
}

}  // namespace Irida::Impl
