#include <impl/Irida_BulkProduct.hpp>

#include <Host/Irida_Blas.hpp>
#include <impl/Irida_GemmValidation.hpp>

#include <algorithm>
#include <utility>

namespace Irida::Impl {
namespace {

/// A strip is made of whole tiles, and starts where the main loop can read A and B.
std::int64_t lines_per_strip(std::int64_t lines) {
  constexpr std::int64_t strips = 8, line_multiple = 256;
  return round_up(divide_up(std::max<std::int64_t>(lines, 1), strips), line_multiple);
}

}  // namespace

void set_product(GemmPlan& plan, const Matrix& a, const Matrix& b, double alpha) {
  plan.product = {a, b, alpha};
  if (plan.swapped) std::swap(plan.product.a, plan.product.b);
  // As in BLAS, an alpha of zero leaves A and B unread.
  if (alpha == 0) plan.product.a.extent[1] = plan.product.b.extent[1] = 0;
}

void BulkProduct::produce(Order order, std::int64_t elements) {
  const bool by_columns = order == Order::FirstFastest;
  const std::int64_t lines = by_columns ? m_shape.columns : block_rows();
  const std::int64_t needed = divide_up(elements, by_columns ? block_rows() : m_shape.columns);
  multiply_up_to(by_columns, std::min(lines, round_up(needed, lines_per_strip(lines))));
}

void BulkProduct::consume(std::int64_t rows) {
  multiply_up_to(false, round_down(rows, lines_per_strip(block_rows())));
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
