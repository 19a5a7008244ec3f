#pragma once

// Collectives that combine. docs/collectives.md has the rules that all collectives share.

#include <Irida_CollectiveConfig.hpp>
#include <Irida_Context.hpp>
#include <Irida_Operations.hpp>
#include <impl/dense/Irida_Dispatch.hpp>
#include <impl/dense/algorithms/Irida_Reduction.hpp>

namespace Irida {
namespace Impl {

/// Adds the operation to `request` and `names`, and runs the call.
template <Collective Kind, bool OnGpu, class T, class Op>
void run_reduction(ContextState& state, const Instance& instance, CallRequest& request,
                   CallNames& names, const Op& op) {
  set_operation<T, Op>(request);
  names.operation = name_of_type<Op>;
  const auto run = [&](const auto& step) {
    run_collective(state, instance, request, names, step_ref<OnGpu>(step),
                   combiner_ref<OnGpu, T>(op));
  };
  if constexpr (traits_of(Kind).has_partial_results) {
    if (traits_of(request.config.algorithm).passes_partial_results && state.all_are_peers())
      return run(PartialsStep<T, Op>{op});
  }
  run(ReduceStep<T, Op>{op});
}

template <Collective Kind, class ExecutionSpace, class MemorySpace, class Out, class In, class Op>
void reduce(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
            const In& in, const Op& op, int dim, int root, const CollectiveConfig& config) {
  require_access<ExecutionSpace, MemorySpace, typename Out::memory_space,
                 typename In::memory_space>();
  CallRequest request = make_request<max_view_rank>(Kind, out, in, dim, root, config);
  CallNames names = names_of(out, in);
  run_reduction<Kind, ExecutionBackend<ExecutionSpace>::is_gpu, typename In::non_const_value_type>(
      ctx.impl_state(), instance_of(exec), request, names, op);
}

}  // namespace Impl

/// Every rank's `out` becomes `op` over all ranks' `in`, element by element. `out` may be `in`.
template <class ExecutionSpace, class MemorySpace, class Out, class In, class Op = Sum>
void all_reduce(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                const In& in, const Op& op = {}, const CollectiveConfig& config = {}) {
  Impl::reduce<Collective::AllReduce>(exec, ctx, out, in, op, 0, 0, config);
}

/// The same with the result on `root` alone. The other ranks' `out` is not looked at.
template <class ExecutionSpace, class MemorySpace, class Out, class In, class Op>
void reduce(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
            const In& in, const Op& op, int root, const CollectiveConfig& config = {}) {
  Impl::reduce<Collective::Reduce>(exec, ctx, out, in, op, 0, root, config);
}

/// `in` is size() times longer than `out` along `dim`, and rank r gets `op` over all ranks' block
/// r. `out` may be this rank's block of `in`.
template <class ExecutionSpace, class MemorySpace, class Out, class In, class Op = Sum>
void reduce_scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                    const In& in, const Op& op = {}, int dim = 0,
                    const CollectiveConfig& config = {}) {
  Impl::reduce<Collective::ReduceScatter>(exec, ctx, out, in, op, dim, 0, config);
}

}  // namespace Irida
