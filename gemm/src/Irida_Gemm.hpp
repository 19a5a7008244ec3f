#pragma once

// Matrix products fused with communication; see docs/gemm.md. Each takes an optional Update and an
// optional GemmConfig, and returns the configuration that it ran with.

#include <Irida_Context.hpp>
#include <Irida_GemmConfig.hpp>
#include <impl/Irida_GemmDispatch.hpp>

namespace Irida {

/// Each rank's A B becomes its block of every rank's C, which is size() times longer along `dim`.
template <class ExecutionSpace, class MemorySpace, class C, class A, class B, class Epilogue>
GemmConfig gemm_all_scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c,
                            const A& a, const B& b, int dim, const Update<Epilogue>& update,
                            const GemmConfig& config = {}) {
  return Impl::gemm<Impl::Fusion::AllScatter>(exec, ctx, c, a, b, dim, update, config);
}

template <class ExecutionSpace, class MemorySpace, class C, class A, class B>
GemmConfig gemm_all_scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c,
                            const A& a, const B& b, int dim = 1, const GemmConfig& config = {}) {
  return gemm_all_scatter(exec, ctx, c, a, b, dim, Update<>{}, config);
}

/// Every rank's C becomes the sum of all ranks' A B. The inner extent may differ between ranks.
template <class ExecutionSpace, class MemorySpace, class C, class A, class B, class Epilogue>
GemmConfig gemm_all_reduce(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c,
                           const A& a, const B& b, const Update<Epilogue>& update,
                           const GemmConfig& config = {}) {
  return Impl::gemm<Impl::Fusion::AllReduce>(exec, ctx, c, a, b, 0, update, config);
}

template <class ExecutionSpace, class MemorySpace, class C, class A, class B>
GemmConfig gemm_all_reduce(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c,
                           const A& a, const B& b, const GemmConfig& config = {}) {
  return gemm_all_reduce(exec, ctx, c, a, b, Update<>{}, config);
}

/// Rank r's C becomes block r of the rows of that sum, so A has size() times as many rows as C.
template <class ExecutionSpace, class MemorySpace, class C, class A, class B, class Epilogue>
GemmConfig gemm_reduce_scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx,
                               const C& c, const A& a, const B& b, const Update<Epilogue>& update,
                               const GemmConfig& config = {}) {
  return Impl::gemm<Impl::Fusion::ReduceScatter>(exec, ctx, c, a, b, 0, update, config);
}

template <class ExecutionSpace, class MemorySpace, class C, class A, class B>
GemmConfig gemm_reduce_scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx,
                               const C& c, const A& a, const B& b, const GemmConfig& config = {}) {
  return gemm_reduce_scatter(exec, ctx, c, a, b, Update<>{}, config);
}

/// C becomes all ranks' A, side by side along `dim`, times this rank's B. The number of columns of
/// B and C may differ between ranks.
template <class ExecutionSpace, class MemorySpace, class C, class A, class B, class Epilogue>
GemmConfig all_gather_gemm(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c,
                           const A& a, const B& b, int dim, const Update<Epilogue>& update,
                           const GemmConfig& config = {}) {
  return Impl::gemm<Impl::Fusion::AllGather>(exec, ctx, c, a, b, dim, update, config);
}

template <class ExecutionSpace, class MemorySpace, class C, class A, class B>
GemmConfig all_gather_gemm(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c,
                           const A& a, const B& b, int dim = 1, const GemmConfig& config = {}) {
  return all_gather_gemm(exec, ctx, c, a, b, dim, Update<>{}, config);
}

}  // namespace Irida
