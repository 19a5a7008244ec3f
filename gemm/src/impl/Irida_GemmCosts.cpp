#include <impl/Irida_GemmCosts.hpp>

#include <algorithm>

namespace Irida::Impl {

GemmCosts::GemmCosts(const GemmShape& shape, const GemmKernel& kernel,
                     const GemmConsensus& consensus, const ContextState& state)
    : m_shape(shape),
      m_kernel(kernel),
      m_tuning(*kernel.gpu_tuning),
      m_consensus(consensus),
      m_state(state),
      m_traits(traits_of(shape.fusion)),
      m_columns(m_traits.gathers_a ? consensus.max_free_extent : shape.columns),
      m_k(m_traits.gathers_a ? shape.k() : consensus.max_free_extent),
      m_bytes(static_cast<double>(m_traits.gathers_a
                                      ? shape.a.size() * shape.a.element_bytes
                                      : shape.rows * shape.columns * shape.c.element_bytes)) {}

double GemmCosts::multiplying(std::int64_t rows, std::int64_t columns) const {
  const double multiply_adds = static_cast<double>(rows) * static_cast<double>(columns) *
                               static_cast<double>(m_k) * (m_shape.is_complex() ? 4 : 1);
  return m_tuning.multiply_us * multiply_adds / (1 << 20);
}

double GemmCosts::moving(bool zero_copy) const {
  const GpuTransferTuning& costs = m_tuning.transfers;
  const bool only_writes = zero_copy && !m_traits.gathers_a;
  double us_per_64_kib = zero_copy ? costs.gather_us : costs.staged_us_per_rank * m_state.size();
  if (m_traits.sums)
    us_per_64_kib = m_shape.fusion == Fusion::AllReduce ? costs.sum_us : costs.sum_for_one_us;
  if (m_state.platform().kind == HeapKind::Pinned) us_per_64_kib *= costs.host_link_slowdown;
  if (only_writes) us_per_64_kib = costs.send_us + costs.send_us_per_rank * m_state.size();
  return us_per_64_kib * m_bytes / (64 << 10);
}

double GemmCosts::on_link() const {
  const GpuTransferTuning& costs = m_tuning.transfers;
  const double ranks = m_state.size();
  // How many times its own bytes a rank receives, and how many it must give.
  double received = ranks - 1;
  double given = 1;
  if (m_traits.sums) {
    given = (m_shape.fusion == Fusion::AllReduce ? ranks : ranks - 1) / ranks;
    received *= (m_shape.fusion == Fusion::AllReduce ? 2 : 1) / ranks;
  }
  const bool share_one_gpu = m_state.peers().share_one_gpu;
  if (m_state.platform().kind != HeapKind::Pinned)
    return share_one_gpu ? 0 : received * m_bytes / costs.gpu_link_bytes_per_us;
  // What it gives to host memory crosses its link as well.
  return (share_one_gpu ? ranks : 1) * (given + received) * m_bytes / costs.host_link_bytes_per_us;
}

double GemmCosts::communication_share(bool zero_copy) const {
  if (m_bytes == 0) return 0;
  return moving(zero_copy) / (moving(zero_copy) + multiplying(m_shape.rows, m_columns));
}

bool GemmCosts::fusion_pays(bool zero_copy) const {
  if (!has_link_time_to_hide() || m_columns == 0) return false;
  const double link = on_link();
  const double teams = m_consensus.teams;
  const double speedup = m_consensus.all_have_vendor ? m_tuning.vendor_speedup : 1;
  const double in_bulk = multiplying(m_shape.rows, m_columns) / speedup / teams + link;

  // The link is idle during one round of tiles, or the teams are during its transfer.
  const std::int64_t rows = round_up<std::int64_t>(m_shape.rows, m_kernel.tile_rows);
  const std::int64_t columns = round_up<std::int64_t>(m_columns, m_kernel.tile_columns);
  const double round = multiplying(m_kernel.tile_rows, m_kernel.tile_columns);
  const GpuTransferTuning& costs = m_tuning.transfers;
  const double busy =
      (costs.slowdown_of_product * multiplying(rows, columns) + moving(zero_copy)) / teams;
  double efficiency = zero_copy ? 1 : costs.staged_efficiency;
  if (m_traits.sums) efficiency = costs.sum_efficiency;
  const double fused = std::max(busy, link / efficiency) + round + costs.launch_us;
  return fused < in_bulk;
}

bool own_loop_wins(const GemmShape& shape, const GpuGemmTuning& tuning) {
  const auto is_aligned = [](const Matrix& m) { return has_aligned_rows(lines_of(m), 16); };
  const double multiply_adds = static_cast<double>(shape.rows) *
                               static_cast<double>(shape.columns) * static_cast<double>(shape.k());
  const std::int64_t shortest = std::min({shape.rows, shape.columns, shape.k()});
  return tuning.unaligned_side > 0 && shortest >= tuning.unaligned_side &&
         multiply_adds >= tuning.unaligned_multiply_adds &&
         !(is_aligned(shape.a) && is_aligned(shape.b) && is_aligned(shape.c));
}

}  // namespace Irida::Impl
