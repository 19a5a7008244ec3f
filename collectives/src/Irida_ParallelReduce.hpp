#pragma once

#include <Irida_Context.hpp>
#include <Irida_ReproducibleSum.hpp>
#include <impl/dense/scalars/Irida_ArrayReduce.hpp>
#include <impl/dense/scalars/Irida_ParallelReduce.hpp>

#include <Kokkos_Core.hpp>

#include <string>
#include <type_traits>

namespace Irida {

/// Kokkos::parallel_reduce over the iterations of all ranks. Every rank gets the same bits.
///
/// It is a collective, ordered on the policy's instance. Ranks may have different numbers of
/// iterations, or none, but must pass results of the same types. If a result is a scalar, or a View
/// that the policy's kernels cannot access, the call returns once that has its value. Otherwise, on
/// a GPU among ranks that are all peers, it returns after the launch; docs/scalars.md has the
/// exceptions. It fails as described at the top of Irida_Movements.hpp.
/// \param label the name of the kernel
/// \param ctx the ranks that take part
/// \param policy a RangePolicy, an MDRangePolicy, a TeamPolicy, or a number of iterations
/// \param functor as for Kokkos, with any init, join and final of its own. final runs once on each
///   rank, on the value of all ranks.
/// \param results what Kokkos takes: a scalar, a View of rank 0, a reducer such as
///   Kokkos::MinLoc, or several of these; or the array of a functor with a value_count. Values
///   travel as bytes.
/// \throws InvalidArgument if a result has no memory, or if a graph is being captured and a result
///   is for the host
template <class MemorySpace, class Policy, class Functor, class... Results>
  requires(sizeof...(Results) > 0)
void parallel_reduce(const std::string& label, const Context<MemorySpace>& ctx,
                     const Policy& policy, const Functor& functor, Results&&... results) {
  if constexpr (!std::is_integral_v<Policy>) {
    if constexpr (Impl::ReducesArray<Functor>) {
      Impl::reduce_array_over_ranks(label, ctx.impl_state(), policy, functor, results...);
    } else {
      Impl::reduce_over_ranks(
          label, ctx.impl_state(), policy, functor,
          Impl::results_of(Impl::result_of<Policy, sizeof...(Results) == 1>(functor, results)...));
    }
  } else if constexpr (requires { typename Functor::execution_space; }) {
    Irida::parallel_reduce(label, ctx,
                           Kokkos::RangePolicy<typename Functor::execution_space>(0, policy),
                           functor, results...);
  } else {
    Irida::parallel_reduce(label, ctx, Kokkos::RangePolicy<>(0, policy), functor, results...);
  }
}

/// The same with the label "Irida::parallel_reduce".
template <class MemorySpace, class Policy, class Functor, class... Results>
  requires(sizeof...(Results) > 0)
void parallel_reduce(const Context<MemorySpace>& ctx, const Policy& policy, const Functor& functor,
                     Results&&... results) {
  Irida::parallel_reduce("Irida::parallel_reduce", ctx, policy, functor, results...);
}

}  // namespace Irida
