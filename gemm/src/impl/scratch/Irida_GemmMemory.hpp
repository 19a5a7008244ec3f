#pragma once

// Where the matrices of one call lie while it runs: in the caller's Views, in scratch memory, or in
// a free part of the heap.

#include <impl/Irida_GemmChoices.hpp>
#include <impl/heap/Irida_Heap.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>

#include <optional>

namespace Irida::Impl {

/// What it refers to must outlive it. It must itself last until the call's kernels are launched.
class GemmMemory {
 public:
  /// What the call does, as far as its memory depends on that.
  struct Needs {
    bool gathers;    ///< the product reads a gathered A
    bool in_strips;  ///< see BulkProduct
    bool is_captured;
  };

  GemmMemory(const OperationScope& scope, const GemmRequest& request, const GemmShape& shape,
             const GemmKernel& kernel, GemmPlan& plan, Needs needs)
      : m_scope(scope),
        m_request(request),
        m_shape(shape),
        m_kernel(kernel),
        m_plan(plan),
        m_needs(needs) {}

  /// Sets every address of the plan, for scratch memory at `base`, and returns how many bytes of
  /// that it takes. With a null `base`, only that count is of use.
  std::size_t lay_out(std::byte* base);

  /// Launches the copies of operands that cannot be read in place, and of the C that beta needs.
  void fill(int teams) const;

  /// The call's shape with A, B and C where the product reads and writes them.
  const GemmShape& placed() const { return m_placed; }
  /// If so, multiplying changes nothing that the caller owns.
  bool product_is_in_borrowed_memory() const { return m_loan && !m_needs.gathers; }
  const Matrix& old_c() const { return m_old_c; }

 private:
  struct Allocator;

  bool expands_b() const { return m_plan.parts == 2; }
  /// The order in which an operand must lie, if that matters.
  std::optional<Order> required_order(bool is_a) const;
  std::int64_t operand_alignment() const;
  /// Null if the heap lends nothing.
  std::byte* borrow(const Allocator& scratch, std::int64_t bytes);
  Matrix take_intermediate(Allocator& scratch, Matrix matrix, Order order);
  void place_results(Allocator& scratch);
  void place_operands(Allocator& scratch);

  const OperationScope& m_scope;
  const GemmRequest& m_request;
  const GemmShape& m_shape;
  const GemmKernel& m_kernel;
  GemmPlan& m_plan;
  Needs m_needs;
  GemmShape m_placed = m_shape;
  Order m_a_order{};  ///< of a copy of A, or of the gathered A
  Order m_b_order{};
  Matrix m_old_c{};
  std::optional<Heap::Loan> m_loan;
};

}  // namespace Irida::Impl
