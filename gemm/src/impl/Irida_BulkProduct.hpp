#pragma once

// The multiplication of a GEMM that runs in bulk: all at once, or in strips, so that it overlaps
// with the collective's messages between nodes.

#include <impl/Irida_GemmChoices.hpp>
#include <impl/blas/Irida_GpuBlas.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>

#include <algorithm>
#include <cstdint>

namespace Irida::Impl {

/// What it refers to must outlive it.
class BulkProduct {
 public:
  /// `shape` has the matrices where the main loop reads and writes them, and `plan` is the plan for
  /// the whole of it. `vendor` is null unless that library multiplies.
  BulkProduct(const OperationScope& scope, const GemmRequest& request, const GemmShape& shape,
              const GemmKernel& kernel, const GemmConsensus& consensus, const GemmPlan& plan,
              GpuBlas* vendor)
      : m_scope(scope),
        m_request(request),
        m_shape(shape),
        m_kernel(kernel),
        m_consensus(consensus),
        m_plan(plan),
        m_vendor(vendor) {}

  /// Multiplies strips until the first `elements` of each block of C, in `order`, are there.
  void produce(Order order, std::int64_t elements);
  /// Multiplies some of the strips that need only the first `rows` of each block of A.
  void consume(std::int64_t rows);
  /// Multiplies all that is left. It must not follow produce().
  void finish();

 private:
  /// How C is cut. The strips are numbered through the blocks in turn: first each one's first.
  struct Strips {
    bool by_columns;  ///< whether a line is a column of C, or a row of a block
    int blocks;
    std::int64_t lines;   ///< of each block
    std::int64_t length;  ///< of a line
    std::int64_t width;   ///< the lines of a strip

    std::int64_t count() const { return divide_up(lines, width) * blocks; }
    /// How many lines of `block` the first `strips` strips have.
    std::int64_t lines_in(int block, std::int64_t strips) const {
      return std::min(lines, (strips + blocks - 1 - block) / blocks * width);
    }
  };

  Strips strips(bool by_columns) const;
  /// Multiplies those of the first `count` strips that are left.
  void multiply_up_to(const Strips& all, std::int64_t count);
  void multiply_part(const Rectangle& part) const;
  bool multiply_with_library(const GemmPlan& plan) const;
  void multiply(const GemmPlan& plan) const;

  const OperationScope& m_scope;
  const GemmRequest& m_request;
  const GemmShape& m_shape;
  const GemmKernel& m_kernel;
  const GemmConsensus& m_consensus;
  const GemmPlan& m_plan;
  GpuBlas* m_vendor;
  std::int64_t m_multiplied_strips = 0;
};

}  // namespace Irida::Impl
