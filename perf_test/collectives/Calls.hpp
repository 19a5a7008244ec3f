#pragma once

// Irida's side of a Job, for each element type.

#include <collectives/Job.hpp>

#include <Irida.hpp>

#include <vector>

namespace Perf {

using Exec = Kokkos::DefaultExecutionSpace;
using Context = Irida::Context<>;
using Bytes = Kokkos::View<std::byte*, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

/// Calls visit(T{}) with the type's C++ type.
template <class Visit>
KOKKOS_INLINE_FUNCTION void with_type(Type type, const Visit& visit) {
  switch (type) {
    case Type::Int8:
      return visit(std::int8_t{});
    case Type::Int32:
      return visit(std::int32_t{});
    case Type::Int64:
      return visit(std::int64_t{});
    case Type::Half:
      return visit(Kokkos::Experimental::half_t{});
    case Type::BFloat16:
      return visit(Kokkos::Experimental::bhalf_t{});
    case Type::Float:
      return visit(float{});
    default:
      return visit(double{});
  }
}

/// The result starts the job's call once. These two divide the types between them, so that they
/// compile side by side.
std::function<void()> prepare_on_integers(const Context& ctx, const Job& job,
                                          const Irida::CollectiveConfig& config);
std::function<void()> prepare_on_reals(const Context& ctx, const Job& job,
                                       const Irida::CollectiveConfig& config);

template <class T>
std::function<void()> prepare(const Context& ctx, const Job& job,
                              const Irida::CollectiveConfig& config) {
  using enum Irida::Collective;
  using View = Kokkos::View<T*, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
  const Exec exec;
  const View in(reinterpret_cast<T*>(job.in),
                job.collective == Broadcast ? job.count : job.in_bytes / sizeof(T));
  const View out(reinterpret_cast<T*>(job.out), job.out_bytes / sizeof(T));
  const std::vector<std::size_t> send(static_cast<std::size_t>(ctx.size()), job.count);

  return [=, receive = send]() mutable {
    const auto reduce = [&](auto op) {
      if (job.collective == AllReduce) return Irida::all_reduce(exec, ctx, out, in, op, config);
      if (job.collective == Reduce) return Irida::reduce(exec, ctx, out, in, op, job.root, config);
      Irida::reduce_scatter(exec, ctx, out, in, op, 0, config);
    };
    switch (job.collective) {
      case Barrier:
        return Irida::barrier(exec, ctx, config);
      case AllGather:
        return Irida::all_gather(exec, ctx, out, in, 0, config);
      case AllToAll:
        return Irida::all_to_all(exec, ctx, out, in, 0, config);
      case AllToAllV:
        return Irida::all_to_all_v(exec, ctx, out, receive, in, send, config);
      case Broadcast:
        return Irida::broadcast(exec, ctx, in, job.root, config);
      case Gather:
        return Irida::gather(exec, ctx, out, in, job.root, config);
      case Scatter:
        return Irida::scatter(exec, ctx, out, in, job.root, config);
      default:
        break;
    }
    switch (job.operation) {
      case Operation::Sum:
        return reduce(Irida::Sum{});
      case Operation::Prod:
        return reduce(Irida::Prod{});
      case Operation::Min:
        return reduce(Irida::Min{});
      default:
        return reduce(Irida::Max{});
    }
  };
}

}  // namespace Perf
