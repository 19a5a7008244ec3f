#pragma once

// The multiplication of a GEMM that runs in bulk: all at once, or in strips, so that it overlaps
// with the collective's messages between nodes.

#include <impl/Irida_GemmChoices.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>

#include <string>

namespace Irida::Impl {

/// Gives the plan its operands. `a` and `b` are as in GemmShape.
void set_product(GemmPlan& plan, const Matrix& a, const Matrix& b, double alpha);

/// What it refers to must outlive it.
class BulkProduct {
 public:
  /// `shape` has the matrices where the main loop reads and writes them, and `plan` is the plan for
  /// the whole of it.
  BulkProduct(const OperationScope& scope, const GemmRequest& request, const GemmShape& shape,
              const GemmKernel& kernel, const GemmConsensus& consensus, const GemmPlan& plan)
      : m_scope(scope),
        m_request(request),
        m_shape(shape),
        m_kernel(kernel),
        m_consensus(consensus),
        m_plan(plan) {}

  /// Multiplies strips until the first `elements` of each block of C, in `order`, are there.
  void produce(Order order, std::int64_t elements);
  /// Multiplies the strips that need only the first `rows` of each block of A.
  void consume(std::int64_t rows);
  /// Multiplies all that is left. It must not follow produce().
  void finish() { multiply_up_to(false, block_rows()); }

 private:
  std::int64_t block_rows() const { return m_shape.rows / m_shape.row_blocks; }
  std::int64_t lines_per_strip(bool by_columns) const;
  /// Multiplies the lines of C before `end` that are left: its columns, or each block's rows.
  void multiply_up_to(bool by_columns, std::int64_t end);
  void multiply_part(const Rectangle& part) const;
  void multiply(const GemmPlan& plan) const;

  const OperationScope& m_scope;
  const GemmRequest& m_request;
  const GemmShape& m_shape;
  const GemmKernel& m_kernel;
  const GemmConsensus& m_consensus;
  const GemmPlan& m_plan;
  std::int64_t m_multiplied_lines = 0;
};

}  // namespace Irida::Impl
