#pragma once

// An all_reduce in two halves, so that a rank can work while the others catch up and the data
// travels.

#include <Irida_Reductions.hpp>

#include <memory>

namespace Irida {
namespace Impl {

struct ReductionInFlight;

/// What a PendingReduction holds. The context comes first, since the rest refers to it.
struct PendingParts {
  std::shared_ptr<ContextState> context;
  std::shared_ptr<ReductionInFlight> flight;  ///< null if a kernel makes the whole reduction
  std::shared_ptr<const void> output;         ///< keeps the View's memory alive
  bool is_on_gpu = false;
};

/// Whether the reduction is one kernel, like all_reduce(). If not, it goes through MPI.
bool begins_with_kernel(const ContextState& state);
std::shared_ptr<ReductionInFlight> begin_through_mpi(ContextState& state, const Instance& instance,
                                                     const CallRequest& request,
                                                     const CallNames& names,
                                                     const CombinerRef& combiner);
bool reduction_is_ready(const PendingParts& parts);
void end_reduction(PendingParts& parts, const Instance& instance);

}  // namespace Impl

/// An all-reduce that has begun. It can be moved, but not copied.
///
/// If it is destroyed without end(), this rank still does its part for the others while its context
/// lives, and the output is undefined.
class PendingReduction {
 public:
  /// One that is not under way.
  PendingReduction() = default;
  explicit PendingReduction(Impl::PendingParts parts) : m_parts(std::move(parts)) {}
  PendingReduction(PendingReduction&&) = default;
  PendingReduction& operator=(PendingReduction&& other) noexcept {
    PendingReduction old(std::move(other));
    std::swap(m_parts, old.m_parts);
    return *this;
  }

  /// Advances the reduction, and returns whether end() would return, or throw, at once.
  ///
  /// \throws InvalidArgument if it is not under way
  bool ready() const { return Impl::reduction_is_ready(m_parts); }

  /// Makes the result available to the later work on `exec`. It blocks as all_reduce() does.
  ///
  /// \param exec an instance of the execution space that all_reduce_begin() was given
  /// \throws InvalidArgument if it is not under way
  /// \throws Disagreement, Timeout as all_reduce() does
  template <class ExecutionSpace>
  void end(const ExecutionSpace& exec) {
    Impl::end_reduction(m_parts, Impl::instance_of(exec));
  }

 private:
  Impl::PendingParts m_parts;
};

/// Begins an all_reduce(), and waits for no other rank. The result has the same bits.
///
/// All ranks must begin it at the same place in their order of collectives. Several may be under
/// way at once, and may end in any order. Later work on `exec` may change `in`, unless that is
/// `out`. Nothing may use `out` until end().
/// \param exec, ctx, out, in, op as for all_reduce()
/// \throws InvalidArgument as all_reduce() does
template <class ExecutionSpace, class MemorySpace, class Out, class In, class Op = Sum>
[[nodiscard]] PendingReduction all_reduce_begin(const ExecutionSpace& exec,
                                                const Context<MemorySpace>& ctx, const Out& out,
                                                const In& in, const Op& op = {}) {
  using namespace Impl;
  using T = typename In::non_const_value_type;
  using Applied = std::decay_t<Op>;
  constexpr bool on_gpu = ExecutionBackend<ExecutionSpace>::is_gpu;
  require_access<ExecutionSpace, MemorySpace, typename Out::memory_space,
                 typename In::memory_space>();
  ContextState& state = ctx.impl_state();
  const Applied applied = op;
  CallRequest request = make_request<max_view_rank>(Collective::AllReduce, out, in, 0, 0, {});
  set_operation<T>(request, applied, state.runs_one_program());
  request.types = hash_combine(request.types, hash_of("begin"));
  CallNames names = names_of(out, in);
  names.operation = name_of_type<Applied>;
  names.only_begins = true;

  PendingParts parts{state.shared_from_this(), nullptr, std::make_shared<Out>(out), on_gpu};
  if (begins_with_kernel(state)) {
    const ReduceStep<T, Applied> step{applied};
    run_collective(state, instance_of(exec), request, names, step_ref<on_gpu>(step), {});
  } else {
    parts.flight = begin_through_mpi(state, instance_of(exec), request, names,
                                     combiner_ref<false, true, T, Applied>(applied));
  }
  return PendingReduction(std::move(parts));
}

}  // namespace Irida
