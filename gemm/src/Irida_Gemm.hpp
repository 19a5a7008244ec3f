#pragma once

// Matrix products fused with communication; see docs/gemm.md. Below, n is ctx.size().
//
// The matrices are Views or SymmetricViews of rank 2, in any layouts, or what transposed() and
// adjoint() make of those. A and B have the same elements: half_t, bhalf_t, float, double, a
// Kokkos::complex of float or double, fp8_e4m3 or fp8_e5m2. C has them too, but may have float
// where they have 16 bits, and has half_t, bhalf_t or float where they have 8. C must not overlap A
// or B.
//
// Every function is collective, and blocks the host until all ranks have called it. On a GPU it
// then queues its kernels on `exec` and returns, unless it has to grow its scratch memory or to
// reach ranks that are not peers. With those, a GPU and a progress thread, it waits for no rank.
// It throws
// - InvalidArgument if the extents, `dim` or configuration do not fit, or C overlaps A or B;
// - Disagreement if the ranks make different calls, or another rank refuses its arguments;
// - Timeout if a rank does not make the call in time;
// - OutOfMemory on all ranks if any cannot allocate its scratch memory. The context stays usable.

#include <Irida_Context.hpp>
#include <Irida_Fp8.hpp>
#include <Irida_GemmConfig.hpp>
#include <Irida_Transposed.hpp>
#include <impl/Irida_GemmDispatch.hpp>

namespace Irida {

/// Every rank's C becomes all ranks' A B, side by side along `dim` in rank order.
///
/// \param exec the instance on which the work is ordered
/// \param ctx the ranks that take part
/// \param c nM by N for a `dim` of 0, and M by nN for 1
/// \param a M by K, where K may differ between ranks
/// \param b K by N
/// \param dim 0 or 1
/// \param update how C is made from the product and from its old values
/// \param config the pattern, the tile and the teams
/// \return the configuration that the call ran with
/// \throws InvalidArgument, OutOfMemory, Disagreement, Timeout as the top of this file describes
/// \note Blocks until all ranks have made the call, and on a host instance until C is complete.
template <class ExecutionSpace, class MemorySpace, class C, class A, class B, class Epilogue>
GemmConfig gemm_all_scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c,
                            const A& a, const B& b, int dim, const Update<Epilogue>& update,
                            const GemmConfig& config = {}) {
  return Impl::gemm<Impl::Fusion::AllScatter>(exec, ctx, c, a, b, dim, update, config);
}

/// The same without an Update: C becomes the plain result. It blocks and throws in the same way.
template <class ExecutionSpace, class MemorySpace, class C, class A, class B>
GemmConfig gemm_all_scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c,
                            const A& a, const B& b, int dim = 1, const GemmConfig& config = {}) {
  return gemm_all_scatter(exec, ctx, c, a, b, dim, Update<>{}, config);
}

/// Every rank's C becomes the sum of all ranks' A B.
///
/// \param exec the instance on which the work is ordered
/// \param ctx the ranks that take part
/// \param c M by N
/// \param a M by K, where K may differ between ranks
/// \param b K by N
/// \param update how C is made from the product and from its old values
/// \param config the pattern, the tile and the teams
/// \return the configuration that the call ran with
/// \throws InvalidArgument, OutOfMemory, Disagreement, Timeout as the top of this file describes
/// \note Blocks until all ranks have made the call, and on a host instance until C is complete.
template <class ExecutionSpace, class MemorySpace, class C, class A, class B, class Epilogue>
GemmConfig gemm_all_reduce(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c,
                           const A& a, const B& b, const Update<Epilogue>& update,
                           const GemmConfig& config = {}) {
  return Impl::gemm<Impl::Fusion::AllReduce>(exec, ctx, c, a, b, 0, update, config);
}

/// The same without an Update: C becomes the plain result. It blocks and throws in the same way.
template <class ExecutionSpace, class MemorySpace, class C, class A, class B>
GemmConfig gemm_all_reduce(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c,
                           const A& a, const B& b, const GemmConfig& config = {}) {
  return gemm_all_reduce(exec, ctx, c, a, b, Update<>{}, config);
}

/// Splits the sum of all ranks' A B into n blocks of rows. Rank r's C becomes block r.
///
/// \param exec the instance on which the work is ordered
/// \param ctx the ranks that take part
/// \param c M by N
/// \param a nM by K, where K may differ between ranks
/// \param b K by N
/// \param update how C is made from the product and from its old values
/// \param config the pattern, the tile and the teams
/// \return the configuration that the call ran with
/// \throws InvalidArgument, OutOfMemory, Disagreement, Timeout as the top of this file describes
/// \note Blocks until all ranks have made the call, and on a host instance until C is complete.
template <class ExecutionSpace, class MemorySpace, class C, class A, class B, class Epilogue>
GemmConfig gemm_reduce_scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx,
                               const C& c, const A& a, const B& b, const Update<Epilogue>& update,
                               const GemmConfig& config = {}) {
  return Impl::gemm<Impl::Fusion::ReduceScatter>(exec, ctx, c, a, b, 0, update, config);
}

/// The same without an Update: C becomes the plain result. It blocks and throws in the same way.
template <class ExecutionSpace, class MemorySpace, class C, class A, class B>
GemmConfig gemm_reduce_scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx,
                               const C& c, const A& a, const B& b, const GemmConfig& config = {}) {
  return gemm_reduce_scatter(exec, ctx, c, a, b, Update<>{}, config);
}

/// Joins all ranks' A along `dim` in rank order. C becomes that matrix times this rank's B.
///
/// \param exec the instance on which the work is ordered
/// \param ctx the ranks that take part
/// \param c nM by N for a `dim` of 0, and M by N for 1; N may differ between ranks
/// \param a this rank's shard, M by K
/// \param b K by N for a `dim` of 0, and nK by N for 1
/// \param dim 0 or 1
/// \param update how C is made from the product and from its old values
/// \param config the pattern, the tile and the teams
/// \return the configuration that the call ran with
/// \throws InvalidArgument, OutOfMemory, Disagreement, Timeout as the top of this file describes
/// \note Blocks until all ranks have made the call, and on a host instance until C is complete.
template <class ExecutionSpace, class MemorySpace, class C, class A, class B, class Epilogue>
GemmConfig all_gather_gemm(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c,
                           const A& a, const B& b, int dim, const Update<Epilogue>& update,
                           const GemmConfig& config = {}) {
  return Impl::gemm<Impl::Fusion::AllGather>(exec, ctx, c, a, b, dim, update, config);
}

/// The same without an Update: C becomes the plain result. It blocks and throws in the same way.
template <class ExecutionSpace, class MemorySpace, class C, class A, class B>
GemmConfig all_gather_gemm(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c,
                           const A& a, const B& b, int dim = 1, const GemmConfig& config = {}) {
  return all_gather_gemm(exec, ctx, c, a, b, dim, Update<>{}, config);
}

}  // namespace Irida
