#pragma once

// Collectives that copy. docs/collectives.md has the rules that all collectives share.

#include <Irida_CollectiveConfig.hpp>
#include <Irida_Context.hpp>
#include <impl/dense/Irida_Dispatch.hpp>

#include <cstddef>
#include <span>

namespace Irida {
namespace Impl {

template <class ExecutionSpace, class MemorySpace, class Out, class In>
void move(Collective collective, const ExecutionSpace& exec, const Context<MemorySpace>& ctx,
          const Out& out, const In& in, int dim, int root, const CollectiveConfig& config) {
  require_access<ExecutionSpace, MemorySpace, typename Out::memory_space,
                 typename In::memory_space>();
  run_movement(ctx.impl_state(), instance_of(exec),
               make_request<max_view_rank>(collective, out, in, dim, root, config),
               names_of(out, in));
}

}  // namespace Impl

/// Work that follows on `exec` starts after all ranks' earlier work on theirs, and sees its writes.
template <class ExecutionSpace, class MemorySpace>
void barrier(const ExecutionSpace& exec, const Context<MemorySpace>& ctx,
             const CollectiveConfig& config = {}) {
  Impl::require_access<ExecutionSpace, MemorySpace>();
  Impl::run_barrier(ctx.impl_state(), Impl::instance_of(exec), config);
}

/// `out` is size() times longer than `in` along `dim`, and its block r becomes rank r's `in`.
/// `in` may be this rank's block of `out`.
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void all_gather(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                const In& in, int dim = 0, const CollectiveConfig& config = {}) {
  Impl::move(Collective::AllGather, exec, ctx, out, in, dim, 0, config);
}

/// Both views are size() blocks along `dim`. Block r of `out` becomes this rank's block of rank r's
/// `in`. `out` may be `in`.
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void all_to_all(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                const In& in, int dim = 0, const CollectiveConfig& config = {}) {
  Impl::move(Collective::AllToAll, exec, ctx, out, in, dim, 0, config);
}

/// Sends send_counts[r] indices of dimension 0 to rank r, from blocks that follow each other in
/// `in`, and receives into `out` likewise. The call returns with `recv_counts` set, for which it
/// waits for the other ranks' hosts, but not for `exec`. If any rank's `out` is too short, all
/// throw InvalidArgument with `recv_counts` set and nothing sent, and may call again.
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void all_to_all_v(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                  std::span<std::size_t> recv_counts, const In& in,
                  std::span<const std::size_t> send_counts, const CollectiveConfig& config = {}) {
  Impl::require_access<ExecutionSpace, MemorySpace, typename Out::memory_space,
                       typename In::memory_space>();
  Impl::run_all_to_all_v(
      ctx.impl_state(), Impl::instance_of(exec),
      Impl::make_request<Impl::max_view_rank>(Collective::AllToAllV, out, in, 0, 0, config),
      Impl::names_of(out, in), recv_counts, send_counts);
}

/// Every rank's `view` becomes the root's.
template <class ExecutionSpace, class MemorySpace, class View>
void broadcast(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const View& view,
               int root, const CollectiveConfig& config = {}) {
  Impl::move(Collective::Broadcast, exec, ctx, view, view, 0, root, config);
}

/// all_gather with the result on `root` alone. The other ranks' `out` is not looked at.
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void gather(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
            const In& in, int root, int dim, const CollectiveConfig& config = {}) {
  Impl::move(Collective::Gather, exec, ctx, out, in, dim, root, config);
}

/// The same along dimension 0.
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void gather(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
            const In& in, int root, const CollectiveConfig& config = {}) {
  Impl::move(Collective::Gather, exec, ctx, out, in, 0, root, config);
}

/// Rank r's `out` becomes block r, along `dim`, of the root's `in`. The other ranks' `in` is not
/// looked at, and the root's `out` may be its own block.
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
             const In& in, int root, int dim, const CollectiveConfig& config = {}) {
  Impl::move(Collective::Scatter, exec, ctx, out, in, dim, root, config);
}

/// The same along dimension 0.
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
             const In& in, int root, const CollectiveConfig& config = {}) {
  Impl::move(Collective::Scatter, exec, ctx, out, in, 0, root, config);
}

}  // namespace Irida
