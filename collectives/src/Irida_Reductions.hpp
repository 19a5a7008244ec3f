#pragma once

// Collectives that combine the ranks' data. They take their views, block and fail as the top of
// Irida_Movements.hpp describes.

#include <Irida_CollectiveConfig.hpp>
#include <Irida_Context.hpp>
#include <Irida_Operations.hpp>
#include <impl/dense/Irida_Dispatch.hpp>
#include <impl/dense/algorithms/Irida_Reduction.hpp>

namespace Irida {
namespace Impl {

/// Adds the operation to `request` and `names`, and runs the call with the step that it needs.
/// An exclusive scan also passes its `init`.
template <Collective Kind, bool OnGpu, class T, class Op, class... Init>
void run_reduction(ContextState& state, const Instance& instance, CallRequest& request,
                   CallNames& names, const Op& operation, const Init&... init) {
  set_operation<T>(request, operation, state.runs_one_program());
  names.operation = name_of_type<Op>;
  using Applied = std::conditional_t<sizeof...(Init) == 0, Op, WithInit<T, Op>>;
  const Applied op{operation, static_cast<Accumulator<T, Op>>(init)...};
  const auto run = [&](const auto& step) {
    run_collective(state, instance, request, names, step_ref<OnGpu>(step),
                   combiner_ref<OnGpu, OnGpu, T, Op>(op));
  };
  if constexpr (traits_of(Kind).has_partial_results) {
    if (traits_of(request.config.algorithm).passes_partial_results && state.all_are_peers())
      return run(PartialsStep<T, Op>{op});
  }
  run(ReduceStep<T, Applied>{op});
}

template <Collective Kind, class ExecutionSpace, class MemorySpace, class Out, class In, class Op,
          class... Init>
void reduce(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
            const In& in, const Op& op, int dim, int root, const CollectiveConfig& config,
            const Init&... init) {
  require_access<ExecutionSpace, MemorySpace, typename Out::memory_space,
                 typename In::memory_space>();
  CallRequest request = make_request<max_view_rank>(Kind, out, in, dim, root, config);
  CallNames names = names_of(out, in);
  run_reduction<Kind, ExecutionBackend<ExecutionSpace>::is_gpu, typename In::non_const_value_type>(
      ctx.impl_state(), instance_of(exec), request, names, op, init...);
}

}  // namespace Impl

/// Every rank's `out` becomes `op` over all ranks' `in`, element by element.
///
/// It blocks and fails as described at the top of this file.
/// \param exec the execution space instance on which the call is ordered
/// \param ctx the ranks that take part
/// \param out the result, which may be `in` itself
/// \param in this rank's contribution, with the same extents on all ranks
/// \param op an associative operation, such as Irida::Sum{}; see Irida_Operations.hpp
/// \param config the algorithm and its tuning; the default chooses them
/// \throws InvalidArgument if the extents differ, the views overlap partly, or `config` is invalid
template <class ExecutionSpace, class MemorySpace, class Out, class In, class Op = Sum>
void all_reduce(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                const In& in, const Op& op = {}, const CollectiveConfig& config = {}) {
  Impl::reduce<Collective::AllReduce>(exec, ctx, out, in, op, 0, 0, config);
}

/// all_reduce() with the result on one rank only.
///
/// It blocks and fails as described at the top of this file.
/// \param exec the execution space instance on which the call is ordered
/// \param ctx the ranks that take part
/// \param out the result on the root, where it may be `in`; ignored on the other ranks
/// \param in this rank's contribution, with the same extents on all ranks
/// \param op an associative operation, such as Irida::Sum{}; see Irida_Operations.hpp
/// \param root the rank that gets the result
/// \param config the algorithm and its tuning; the default chooses them
/// \throws InvalidArgument as all_reduce() does, or if `root` is not a rank
template <class ExecutionSpace, class MemorySpace, class Out, class In, class Op>
void reduce(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
            const In& in, const Op& op, int root, const CollectiveConfig& config = {}) {
  Impl::reduce<Collective::Reduce>(exec, ctx, out, in, op, 0, root, config);
}

/// Rank r's `out` becomes `op` over block r of all ranks' `in`.
///
/// It blocks and fails as described at the top of this file.
/// \param exec the execution space instance on which the call is ordered
/// \param ctx the ranks that take part
/// \param out one block; it may be this rank's own block of `in`
/// \param in one block for each rank
/// \param op an associative operation, such as Irida::Sum{}; see Irida_Operations.hpp
/// \param dim the dimension along which the blocks follow each other
/// \param config the algorithm and its tuning; the default chooses them
/// \throws InvalidArgument if the extents do not fit, the views overlap in any other way, or `dim`
///   or `config` is invalid
template <class ExecutionSpace, class MemorySpace, class Out, class In, class Op = Sum>
void reduce_scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                    const In& in, const Op& op = {}, int dim = 0,
                    const CollectiveConfig& config = {}) {
  Impl::reduce<Collective::ReduceScatter>(exec, ctx, out, in, op, dim, 0, config);
}

/// Rank r's `out` becomes `op` over the `in` of ranks 0 to r, element by element.
///
/// It blocks and fails as described at the top of this file.
/// \param exec, ctx, out, in, op, config as for all_reduce()
/// \throws InvalidArgument as all_reduce() does
template <class ExecutionSpace, class MemorySpace, class Out, class In, class Op = Sum>
void inclusive_scan(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                    const In& in, const Op& op = {}, const CollectiveConfig& config = {}) {
  Impl::reduce<Collective::InclusiveScan>(exec, ctx, out, in, op, 0, 0, config);
}

/// Rank r's `out` becomes `op` over `init` and the `in` of ranks 0 to r - 1, element by element.
///
/// It blocks and fails as described at the top of this file.
/// \param exec, ctx, out, in, op, config as for all_reduce()
/// \param init what each element of this rank's result starts from, and on rank 0 becomes
/// \throws InvalidArgument as all_reduce() does
template <class ExecutionSpace, class MemorySpace, class Out, class In, class Op = Sum>
void exclusive_scan(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                    const In& in, const typename In::non_const_value_type& init, const Op& op = {},
                    const CollectiveConfig& config = {}) {
  Impl::reduce<Collective::ExclusiveScan>(exec, ctx, out, in, op, 0, 0, config, init);
}

}  // namespace Irida
