#pragma once

// Collectives on one value that each rank's host holds, such as a time step or a count.
//
// Every rank of the context makes the same call, in the same order as its other collectives. A
// value may have any trivially copyable type. Values are combined in rank order.
//
// Blocking. A call returns once all ranks have made it. It launches nothing, and waits for no
// kernel.
//
// Errors. As for all collectives; see the top of Irida_Movements.hpp. If the operation throws, that
// rank gets the exception, and the context still works.

#include <Irida_Context.hpp>
#include <Irida_Operations.hpp>
#include <impl/dense/scalars/Irida_HostValues.hpp>

#include <type_traits>

namespace Irida {

/// It blocks and fails as described at the top of this file.
/// \param ctx the ranks that take part
/// \param value this rank's contribution
/// \param op an associative operation, such as Irida::Min{}; see Irida_Operations.hpp
/// \return `op` over all ranks' values, with the same bits on every rank
template <class MemorySpace, class T, class Op = Sum>
[[nodiscard]] T all_reduce(const Context<MemorySpace>& ctx, const T& value, const Op& op = {}) {
  return Impl::combine_values(ctx.impl_state(), Impl::ValueFunction::AllReduce, value, op,
                              ctx.size());
}

/// It blocks and fails as described at the top of this file.
/// \param ctx, value, op as for all_reduce()
/// \return `op` over the values of the ranks from 0 to this one
template <class MemorySpace, class T, class Op = Sum>
[[nodiscard]] T inclusive_scan(const Context<MemorySpace>& ctx, const T& value, const Op& op = {}) {
  return Impl::combine_values(ctx.impl_state(), Impl::ValueFunction::InclusiveScan, value, op,
                              ctx.rank() + 1);
}

/// It blocks and fails as described at the top of this file.
/// \param ctx, value, op as for all_reduce()
/// \param init what this rank's result starts from. The call works in the common type of this and
///   `value`, so an `init` of 0 does not narrow the sum.
/// \return `op` over `init` and the values of the ranks before this one; on rank 0, `init`
template <class MemorySpace, class T, class Init, class Op = Sum>
[[nodiscard]] std::common_type_t<T, Init> exclusive_scan(const Context<MemorySpace>& ctx,
                                                         const T& value, const Init& init,
                                                         const Op& op = {}) {
  using Common = std::common_type_t<T, Init>;
  const auto start = static_cast<Common>(init);
  return Impl::combine_values(ctx.impl_state(), Impl::ValueFunction::ExclusiveScan,
                              static_cast<Common>(value), op, ctx.rank(), &start);
}

/// It blocks and fails as described at the top of this file.
/// \param ctx the ranks that take part
/// \param value read on the root; on the other ranks only its type matters. It is not changed.
/// \param root the rank that has the value
/// \return the root's value
/// \throws InvalidArgument if `root` is not a rank
template <class MemorySpace, class T>
[[nodiscard]] T broadcast(const Context<MemorySpace>& ctx, const T& value, int root) {
  static_assert(std::is_trivially_copyable_v<T>,
                "Irida: a host value must be trivially copyable. For a View, pass an execution "
                "space instance as the first argument");
  const Impl::ValueCall call{.function = Impl::ValueFunction::Broadcast,
                             .types = Impl::type_hash<T>,
                             .type = Impl::name_of_type<T>,
                             .root = root};
  T result = value;
  Impl::share_values(ctx.impl_state(), call, Impl::bytes_of_value(value),
                     [&](const std::byte* all) { Impl::read_value(result, all, 0); });
  return result;
}

}  // namespace Irida
