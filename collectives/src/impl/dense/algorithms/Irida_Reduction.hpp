#pragma once

// What host-level and team-level reductions share.

#include <impl/dense/algorithms/Irida_AccumulateStep.hpp>
#include <impl/dense/algorithms/Irida_ReduceStep.hpp>
#include <impl/dense/algorithms/Irida_RingStep.hpp>
#include <impl/runtime/Irida_OperationIdentity.hpp>

namespace Irida::Impl {

/// The algorithms that pass partial results between ranks. They are a step, and so a kernel, of
/// their own, so that the registers they need do not slow ReduceStep's kernel down.
template <class T, class Op>
struct PartialsStep {
  static constexpr BoxForm box_form = BoxForm::None;
  Op op;

  template <class Team, class PlanType>
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(TeamChannel<Team>& channel,
                                              const Tile<PlanType>& tile) const {
    switch (tile.plan.schedule.algorithm) {
      case Algorithm::Ring:
        return ring_all_reduce<T>(channel, tile, op);
      case Algorithm::Atomic:
      case Algorithm::Spinlock:
        return accumulate_all_reduce<T>(channel, tile, op);
      case Algorithm::Auto:
      case Algorithm::OneShot:
      case Algorithm::TwoShot:
        break;  // these use ReduceStep
    }
    return false;
  }
};

/// Adds the operation to a request for elements of type T.
template <class T, class Op, int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void set_operation(Request<MaxRank>& request, const Op& op,
                                               bool runs_one_program) {
  static_assert(ReductionOf<Op, T>,
                "Irida: the operation must take two elements and return one, and the element type "
                "must be default-constructible and aligned to at most 128 bytes");
  using Partial = Cell<Accumulator<T, Op>>;
  request.operation = operation_identity(op, runs_one_program);
  request.types = hash_combine(request.types, type_hash<Op> + request.operation);
  using Value = const Accumulator<T, Op>&;
  request.may_throw = !std::is_nothrow_invocable_v<const Op&, Value, Value>;
  request.accumulator_bytes = sizeof(Partial);
  request.accumulator_is_atomic = AtomicValue<Partial>;
  request.commutes = is_built_in<Op> && std::is_arithmetic_v<T>;
}

}  // namespace Irida::Impl
