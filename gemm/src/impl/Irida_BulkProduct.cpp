#include <impl/Irida_BulkProduct.hpp>

#include <Host/Irida_Blas.hpp>
#include <impl/Irida_GemmValidation.hpp>

#include <algorithm>
#include <utility>

namespace Irida::Impl {

void set_product(GemmPlan& plan, const Matrix& a, const Matrix& b, double alpha) {
  plan.product = {a, b, alpha};
  if (plan.swapped) std::swap(plan.product.a, plan.product.b);
  // As in BLAS, an alpha of zero leaves A and B unread.
  if (alpha == 0) plan.product.a.extent[1] = plan.product.b.extent[1] = 0;
}

// A strip is made of whole tiles, and starts where the main loop can read A and B. On a GPU it has
// a tile for each team, since fewer would take as long.
std::int64_t BulkProduct::lines_per_strip(bool by_columns) const {
  constexpr std::int64_t most_strips = 8, line_multiple = 256;
  std::int64_t lines = divide_up(by_columns ? m_shape.columns : block_rows(), most_strips);
  const std::int64_t line_length = by_columns ? m_shape.rows : m_shape.columns;
  if (m_scope.instance().is_gpu && line_length > 0) {
    const auto tiles_along = divide_up<std::int64_t>(line_length, m_kernel.tile_columns);
    lines = std::max(lines, m_consensus.teams / tiles_along * m_kernel.tile_rows);
  }
  return round_up(std::max<std::int64_t>(lines, 1), line_multiple);
}

void BulkProduct::produce(Order order, std::int64_t elements) {
  const bool by_columns = order == Order::FirstFastest;
  const std::int64_t lines = by_columns ? m_shape.columns : block_rows();
  const std::int64_t needed = divide_up(elements, by_columns ? block_rows() : m_shape.columns);
  multiply_up_to(by_columns, std::min(lines, round_up(needed, lines_per_strip(by_columns))));
}

void BulkProduct::consume(std::int64_t rows) {
  multiply_up_to(false, round_down(rows, lines_per_strip(false)));
}

void BulkProduct::multiply_up_to(bool by_columns, std::int64_t end) {
  const std::int64_t first = std::exchange(m_multiplied_lines, end);
  if (first == end || m_shape.columns == 0) return;
  if (end - first == (by_columns ? m_shape.columns : block_rows())) return multiply(m_plan);
  if (by_columns) return multiply_part({0, first, m_shape.rows, end - first});
  for (std::int64_t top = first; top < m_shape.rows; top += block_rows())
    multiply_part({top, 0, end - first, m_shape.columns});
}

void BulkProduct::multiply_part(const Rectangle& part) const {
  GemmShape shape = m_shape;
  shape.rows = part.rows;
  shape.columns = part.columns;
  shape.c = part_of(m_shape.c, part);
  shape.a = part_of(m_shape.a, {part.top, 0, part.rows, m_shape.a.extent[1]});
  shape.b = part_of(m_shape.b, {part.left, 0, part.columns, m_shape.b.extent[1]});
  GemmPlan plan = m_plan;
  choose_plan(plan, shape, m_request.config, m_kernel, m_consensus, m_scope.state());
  plan.c = shape.c;
  set_product(plan, shape.a, shape.b, m_request.alpha);
  multiply(plan);
}

void BulkProduct::multiply(const GemmPlan& plan) const {
  const Kokkos::DefaultHostExecutionSpace* host = m_scope.instance().default_host;
  const bool multiplied =
      host != nullptr && plan.c.size() > 0 && openmp_gives_all_threads(host->concurrency()) &&
      multiply_with_kokkos_kernels(*host, m_request.precision, plan.product, plan.c);
  if (multiplied || plan.compute_teams == 0) return;
  m_kernel.launch(m_scope.instance(), gemm_label(m_request.fusion, Overlap::BulkSynchronous),
                  plan.compute_teams, plan);
}

}  // namespace Irida::Impl
