#pragma once

#include <collectives/Calls.hpp>

#include <vector>

namespace Perf {

/// A PrepareCall for elements of type T.
template <class T>
std::function<void()> prepare_call(const Context& ctx, const Job& job,
                                   const Irida::CollectiveConfig& config) {
  using enum Irida::Collective;
  using View = Kokkos::View<T*, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
  const Exec exec;
  const View in(reinterpret_cast<T*>(job.in),
                job.collective == Broadcast ? job.count : job.in_bytes / sizeof(T));
  const View out(reinterpret_cast<T*>(job.out), job.out_bytes / sizeof(T));
  const std::vector<std::size_t> send(static_cast<std::size_t>(ctx.size()), job.count);

  return [=, receive = send]() mutable {
    const auto with_operation = [&](const auto& call) {
      switch (job.operation) {
        case Operation::Sum:
          return call(Irida::Sum{});
        case Operation::Prod:
          return call(Irida::Prod{});
        case Operation::Min:
          return call(Irida::Min{});
        case Operation::Max:
          return call(Irida::Max{});
      }
    };
    switch (job.collective) {
      case AllReduce:
        return with_operation([&](auto op) { Irida::all_reduce(exec, ctx, out, in, op, config); });
      case Reduce:
        return with_operation(
            [&](auto op) { Irida::reduce(exec, ctx, out, in, op, job.root, config); });
      case ReduceScatter:
        return with_operation(
            [&](auto op) { Irida::reduce_scatter(exec, ctx, out, in, op, 0, config); });
      case InclusiveScan:
        return with_operation(
            [&](auto op) { Irida::inclusive_scan(exec, ctx, out, in, op, config); });
      case ExclusiveScan:
        return Irida::exclusive_scan(exec, ctx, out, in, static_cast<T>(scan_init), Irida::Sum{},
                                     config);
      case AllGatherV:
        return Irida::all_gather_v(exec, ctx, out, receive, in, config);
      case GatherV:
        return Irida::gather_v(exec, ctx, out, receive, in, job.root, config);
      case ScatterV:
        Irida::scatter_v(exec, ctx, out, in, send, job.root, config);
        return;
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
    }
  };
}

}  // namespace Perf
