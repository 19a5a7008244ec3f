#include <impl/Irida_BulkProduct.hpp>

#include <Host/Irida_Blas.hpp>
#include <impl/Irida_GemmValidation.hpp>
#include <impl/kernel/Irida_SplitK.hpp>

#include <algorithm>
#include <utility>

namespace Irida::Impl {

// A strip is made of whole tiles, and starts where the main loop can read A and B. On a GPU it has
// a tile for each team, since fewer would take as long.
BulkProduct::Strips BulkProduct::strips(bool by_columns) const {
  constexpr std::int64_t line_multiple = 256;
  const std::int64_t block_rows = m_shape.rows / m_shape.row_blocks;
  Strips all{.by_columns = by_columns,
             .blocks = by_columns ? 1 : m_shape.row_blocks,
             .lines = by_columns ? m_shape.columns : block_rows,
             .length = by_columns ? m_shape.rows : m_shape.columns,
             .width = line_multiple};
  if (m_scope.instance().is_gpu && all.length > 0) {
    const auto tiles_along = divide_up<std::int64_t>(all.length, m_kernel.tile_columns);
    const std::int64_t width = m_consensus.teams / tiles_along * m_kernel.tile_rows;
    all.width = std::max(all.width, round_up(width, line_multiple));
  }
  // The partial products of a split K have room for the whole product only.
  if (m_plan.split.slices > 1) all.width = std::max(all.lines, all.width);
  return all;
}

void BulkProduct::produce(Order order, std::int64_t elements) {
  const Strips all = strips(order == Order::FirstFastest);
  const std::int64_t in_block = all.length / (all.by_columns ? m_shape.row_blocks : 1);
  multiply_up_to(all,
                 std::min(all.count(), divide_up(elements, in_block * all.width) * all.blocks));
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
  multiply(plan_for_strip(m_plan, shape, m_request.config, m_kernel, m_consensus, m_scope.state()));
}

bool BulkProduct::multiply_with_library(const GemmPlan& plan) const {
  const Instance& instance = m_scope.instance();
  if (m_vendor != nullptr) {
    const Matrix c = plan.swapped ? transposed(plan.c) : plan.c;
    const std::optional call = as_blas_call(plan.product, c);
    const bool multiplied = call && m_vendor->multiply(instance.stream, *call);
    // Only FP8 operands lie where Irida's loop can read them too.
    if (!multiplied && plan.product.a.element_bytes > 1)
      throw Error("the matrices were placed where the GPU's BLAS cannot read them");
    return multiplied;
  }
  const Kokkos::DefaultHostExecutionSpace* host = instance.default_host;
  return host != nullptr && plan.split.slices == 1 &&
         openmp_gives_all_threads(host->concurrency()) &&
         multiply_with_kokkos_kernels(*host, plan.product, plan.c);
}

void BulkProduct::multiply(const GemmPlan& plan) const {
  if (plan.c.size() == 0 || multiply_with_library(plan)) return;
  m_kernel.launch(m_scope.instance(), gemm_label(m_request.fusion, Overlap::BulkSynchronous),
                  plan.compute_teams, plan);
  if (plan.split.slices > 1) add_slices(m_scope.instance(), m_consensus.teams, plan);
}

}  // namespace Irida::Impl
