#pragma once

// Collectives that copy data, and the barrier.
//
// What all collectives share; docs/collectives.md has more.
//
// Every rank of the context makes the same call, in the same order. `out` and `in` are Views or
// SymmetricViews of the same element type, in any layouts, that `exec` can access. If one has a
// dimension fewer than the other, it is taken to have the extent 1 along `dim`.
//
// Blocking. A call is ordered on `exec`. With a GPU's instance, among ranks that are all peers or
// with a progress thread, it returns after the launch. In every other case it returns when this
// rank's part is complete.
//
// Errors. A rank whose arguments are bad throws InvalidArgument and touches nothing, and the others
// throw Disagreement. Ranks that make different calls throw Disagreement, and a wait for a rank
// that does not come ends in Timeout. A failure in a GPU's kernel is thrown by the next call or by
// Context::fence. docs/errors.md says when the context can still be used.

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

template <class ExecutionSpace, class MemorySpace, class Out, class In>
std::size_t move_uneven(Collective collective, const ExecutionSpace& exec,
                        const Context<MemorySpace>& ctx, const Out& out, const In& in,
                        const UnevenCounts& counts, int root, const CollectiveConfig& config) {
  require_access<ExecutionSpace, MemorySpace, typename Out::memory_space,
                 typename In::memory_space>();
  return run_uneven(ctx.impl_state(), instance_of(exec),
                    make_request<max_view_rank>(collective, out, in, 0, root, config),
                    names_of(out, in), counts);
}

}  // namespace Impl

/// Work that follows on `exec` starts after all ranks' earlier work on theirs, and sees its writes.
///
/// It blocks and fails as described at the top of this file.
/// \param exec the execution space instance on which the call is ordered
/// \param ctx the ranks that take part
/// \param config the algorithm and its tuning; the default chooses them
/// \throws InvalidArgument if `config` is invalid
template <class ExecutionSpace, class MemorySpace>
void barrier(const ExecutionSpace& exec, const Context<MemorySpace>& ctx,
             const CollectiveConfig& config = {}) {
  Impl::require_access<ExecutionSpace, MemorySpace>();
  Impl::run_barrier(ctx.impl_state(), Impl::instance_of(exec), config);
}

/// Block r of every rank's `out` becomes rank r's `in`.
///
/// It blocks and fails as described at the top of this file.
/// \param exec the execution space instance on which the call is ordered
/// \param ctx the ranks that take part
/// \param out one block for each rank
/// \param in one block; it may be this rank's own block of `out`
/// \param dim the dimension along which the blocks follow each other
/// \param config the algorithm and its tuning; the default chooses them
/// \throws InvalidArgument if the extents do not fit, the views overlap in any other way, or `dim`
///   or `config` is invalid
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void all_gather(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                const In& in, int dim = 0, const CollectiveConfig& config = {}) {
  Impl::move(Collective::AllGather, exec, ctx, out, in, dim, 0, config);
}

/// Rank a sends block b of its `in` to rank b, where it becomes block a of `out`.
///
/// It blocks and fails as described at the top of this file.
/// \param exec the execution space instance on which the call is ordered
/// \param ctx the ranks that take part
/// \param out one block for each rank; it may be `in` itself
/// \param in one block for each rank
/// \param dim the dimension along which the blocks follow each other
/// \param config the algorithm and its tuning; the default chooses them
/// \throws InvalidArgument if the extents do not fit, the views overlap in any other way, or `dim`
///   or `config` is invalid
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void all_to_all(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                const In& in, int dim = 0, const CollectiveConfig& config = {}) {
  Impl::move(Collective::AllToAll, exec, ctx, out, in, dim, 0, config);
}

/// all_to_all() with blocks of different lengths along dimension 0, whose indices are called rows.
///
/// It always waits for the other ranks' hosts, to learn the counts. Apart from that it blocks and
/// fails as described at the top of this file.
/// \param exec the execution space instance on which the call is ordered
/// \param ctx the ranks that take part
/// \param out receives the blocks in the order of the ranks, without gaps; it may have more rows
/// \param recv_counts one entry for each rank, which is set to the rows received from it
/// \param in the blocks for all ranks, in their order and without gaps
/// \param send_counts the rows for each rank
/// \param config the algorithm and its tuning; the default chooses them
/// \throws InvalidArgument on this rank if the counts do not fit `in`, or the views overlap
/// \throws OutputTooSmall on all ranks if any `out` is too short. Then `recv_counts` is set,
///   nothing has been sent, and the ranks may call again.
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void all_to_all_v(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                  std::span<std::size_t> recv_counts, const In& in,
                  std::span<const std::size_t> send_counts, const CollectiveConfig& config = {}) {
  Impl::move_uneven(Collective::AllToAllV, exec, ctx, out, in, {recv_counts, send_counts}, 0,
                    config);
}

/// all_gather() with any number of rows from each rank. It blocks and fails as all_to_all_v() does.
/// \param exec the execution space instance on which the call is ordered
/// \param ctx the ranks that take part
/// \param out receives the blocks in the order of the ranks, without gaps; it may have more rows
/// \param counts one entry for each rank, which is set to the rows of that rank's `in`
/// \param in this rank's block: all of its rows, of which there may be none
/// \param config the algorithm and its tuning; the default chooses them
/// \throws InvalidArgument on this rank if `counts` has another size, or the views overlap
/// \throws OutputTooSmall on all ranks if any `out` is too short. Then `counts` is set, nothing has
///   been sent, and the ranks may call again.
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void all_gather_v(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                  std::span<std::size_t> counts, const In& in,
                  const CollectiveConfig& config = {}) {
  Impl::move_uneven(Collective::AllGatherV, exec, ctx, out, in, {.received = counts}, 0, config);
}

/// all_gather_v() with the result on one rank only.
/// \param exec, ctx, in, config as for all_gather_v()
/// \param out as for all_gather_v() on the root; ignored on the other ranks
/// \param counts as for all_gather_v(); on the other ranks it may also be empty
/// \param root the rank that gets the result
/// \throws InvalidArgument, OutputTooSmall as all_gather_v() does; the first also if `root` is not
///   a rank
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void gather_v(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
              std::span<std::size_t> counts, const In& in, int root,
              const CollectiveConfig& config = {}) {
  Impl::move_uneven(Collective::GatherV, exec, ctx, out, in, {.received = counts}, root, config);
}

/// scatter() with any number of rows for each rank. It blocks and fails as all_to_all_v() does.
/// \param exec the execution space instance on which the call is ordered
/// \param ctx the ranks that take part
/// \param out receives this rank's block; it may have more rows
/// \param in on the root, the blocks for all ranks, in their order and without gaps; ignored on the
///   other ranks
/// \param counts on the root, the rows for each rank; ignored on the other ranks
/// \param root the rank that has the data
/// \param config the algorithm and its tuning; the default chooses them
/// \return the number of rows that this rank receives
/// \throws InvalidArgument on this rank if the counts do not fit `in`, the views overlap, or `root`
///   is not a rank
/// \throws OutputTooSmall on all ranks if any `out` is too short. Then nothing has been sent, and
///   the ranks may call again.
template <class ExecutionSpace, class MemorySpace, class Out, class In>
std::size_t scatter_v(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
                      const In& in, std::span<const std::size_t> counts, int root,
                      const CollectiveConfig& config = {}) {
  return Impl::move_uneven(Collective::ScatterV, exec, ctx, out, in, {.sent = counts}, root,
                           config);
}

/// Every rank's `view` becomes the root's.
///
/// It blocks and fails as described at the top of this file.
/// \param exec the execution space instance on which the call is ordered
/// \param ctx the ranks that take part
/// \param view read on the root, and written on the other ranks
/// \param root the rank that has the data
/// \param config the algorithm and its tuning; the default chooses them
/// \throws InvalidArgument if `root` is not a rank, or `config` is invalid
template <class ExecutionSpace, class MemorySpace, class View>
void broadcast(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const View& view,
               int root, const CollectiveConfig& config = {}) {
  Impl::move(Collective::Broadcast, exec, ctx, view, view, 0, root, config);
}

/// all_gather() with the result on one rank only.
///
/// It blocks and fails as described at the top of this file.
/// \param exec the execution space instance on which the call is ordered
/// \param ctx the ranks that take part
/// \param out one block for each rank on the root; ignored on the other ranks
/// \param in one block; on the root it may be that rank's own block of `out`
/// \param root the rank that gets the result
/// \param dim the dimension along which the blocks follow each other
/// \param config the algorithm and its tuning; the default chooses them
/// \throws InvalidArgument as all_gather() does, or if `root` is not a rank
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void gather(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
            const In& in, int root, int dim, const CollectiveConfig& config = {}) {
  Impl::move(Collective::Gather, exec, ctx, out, in, dim, root, config);
}

/// gather() with `dim` 0.
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void gather(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
            const In& in, int root, const CollectiveConfig& config = {}) {
  Impl::move(Collective::Gather, exec, ctx, out, in, 0, root, config);
}

/// Rank r's `out` becomes block r of the root's `in`.
///
/// It blocks and fails as described at the top of this file.
/// \param exec the execution space instance on which the call is ordered
/// \param ctx the ranks that take part
/// \param out one block; on the root it may be that rank's own block of `in`
/// \param in one block for each rank on the root; ignored on the other ranks
/// \param root the rank that has the data
/// \param dim the dimension along which the blocks follow each other
/// \param config the algorithm and its tuning; the default chooses them
/// \throws InvalidArgument as all_gather() does, or if `root` is not a rank
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
             const In& in, int root, int dim, const CollectiveConfig& config = {}) {
  Impl::move(Collective::Scatter, exec, ctx, out, in, dim, root, config);
}

/// scatter() with `dim` 0.
template <class ExecutionSpace, class MemorySpace, class Out, class In>
void scatter(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const Out& out,
             const In& in, int root, const CollectiveConfig& config = {}) {
  Impl::move(Collective::Scatter, exec, ctx, out, in, 0, root, config);
}

}  // namespace Irida
