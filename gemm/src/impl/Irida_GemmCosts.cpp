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
  double us_per_64_kib = m_tuning.send_us + m_tuning.send_us_per_rank * m_state.size();
  if (m_traits.gathers_a) us_per_64_kib = m_tuning.gather_us;
  if (!zero_copy) us_per_64_kib *= m_tuning.staging_factor;
  if (m_traits.sums) us_per_64_kib = m_tuning.sum_us;
  return us_per_64_kib * m_bytes / (64 << 10);
}

double GemmCosts::on_link() const {
  const double ranks = m_state.size();
  // How many times the bytes cross this rank's link, in its busier direction.
  double crossings = ranks - 1;
  if (m_traits.sums) crossings *= (m_shape.fusion == Fusion::AllReduce ? 2 : 1) / ranks;
  if (m_state.platform().kind != HeapKind::Pinned)
    return m_state.peers().share_one_gpu ? 0 : crossings * m_bytes / m_tuning.gpu_link_bytes_per_us;
  const double sharers = m_state.peers().share_one_gpu ? ranks : 1;
  return (crossings + 1) * sharers * m_bytes / m_tuning.host_link_bytes_per_us;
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
  const double busy = (multiplying(rows, columns) + moving(zero_copy)) / teams;
  const double fused = std::max(busy, link) + round + m_tuning.fused_launch_us;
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
