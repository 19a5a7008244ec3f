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
BulkProduct::Strips BulkProduct::strips(bool by_columns) const {
  constexpr std::int64_t line_multiple = 256;
  const std::int64_t line_length = by_columns ? m_shape.rows : m_shape.columns;
  std::int64_t width = 1;
  if (m_scope.instance().is_gpu && line_length > 0) {
    const auto tiles_along = divide_up<std::int64_t>(line_length, m_kernel.tile_columns);
    width = std::max(width, m_consensus.teams / tiles_along * m_kernel.tile_rows);
  }
  return {.by_columns = by_columns,
          .blocks = by_columns ? 1 : m_shape.row_blocks,
          .lines = by_columns ? m_shape.columns : m_shape.rows / m_shape.row_blocks,
          .width = round_up(width, line_multiple)};
}

void BulkProduct::produce(Order order, std::int64_t elements) {
  const Strips all = strips(order == Order::FirstFastest);
  const std::int64_t line_length =
      all.by_columns ? m_shape.rows / m_shape.row_blocks : m_shape.columns;
  multiply_up_to(all, divide_up(elements, line_length * all.width) * all.blocks);
}

// All blocks' strips are complete at the same moment. Their products are spread over the time that
// the next ones take to arrive, since only a few tiles travel during one product.
void BulkProduct::consume(std::int64_t rows) {
  const Strips all = strips(false);
  if (rows >= all.width && all.lines > all.width)
    multiply_up_to(all, (rows - all.width) * all.blocks / all.width + 1);
}

void BulkProduct::finish() {
  const Strips all = strips(false);
  multiply_up_to(all, all.count());
}

void BulkProduct::multiply_up_to(const Strips& all, std::int64_t count) {
  const std::int64_t done = std::exchange(m_multiplied_strips, count);
  if (done == count || m_shape.columns == 0) return;
  if (done == 0 && count == all.count()) return multiply(m_plan);
  for (int block = 0; block < all.blocks; ++block) {
    const std::int64_t first = all.lines_in(block, done);
    const std::int64_t lines = all.lines_in(block, count) - first;
    if (lines == 0) continue;
    multiply_part(all.by_columns ? Rectangle{0, first, m_shape.rows, lines}
                                 : Rectangle{block * all.lines + first, 0, lines, m_shape.columns});
  }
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
