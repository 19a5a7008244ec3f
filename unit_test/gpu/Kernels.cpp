// Instantiates the kernels that are templates, for scripts/check-gpu. The library's own sources
// hold the others. It is compiled, never run.

#include <Irida.hpp>

namespace GpuCheck {

using Exec = Kokkos::DefaultExecutionSpace;
using Member = Kokkos::TeamPolicy<Exec>::member_type;
using Matrix = Irida::SymmetricView<float**>;
using Flags = Irida::SymmetricView<std::uint64_t*>;

struct Interval {
  double low;
  double high;
  int count;
};

struct Hull {
  KOKKOS_FUNCTION Interval operator()(const Interval& a, const Interval& b) const {
    return {Kokkos::min(a.low, b.low), Kokkos::max(a.high, b.high), a.count + b.count};
  }
};

template <class T, class Op>
void reduce(const Irida::Context<>& ctx, const Irida::CollectiveConfig& config) {
  const Irida::SymmetricView<T*> u(ctx, "u", 1);
  Irida::all_reduce(Exec(), ctx, u, u, Op{}, config);
}

void reductions(const Irida::Context<>& ctx, const Irida::CollectiveConfig& config) {
  reduce<float, Irida::Sum>(ctx, config);
  reduce<double, Irida::Max>(ctx, config);
  reduce<Kokkos::Experimental::half_t, Irida::Min>(ctx, config);
  reduce<Kokkos::Experimental::bhalf_t, Irida::Sum>(ctx, config);
  reduce<Kokkos::complex<double>, Irida::Prod>(ctx, config);
  reduce<std::int8_t, Irida::BitAnd>(ctx, config);
  reduce<int, Irida::BitOr>(ctx, config);
  reduce<std::uint64_t, Irida::BitXor>(ctx, config);
  reduce<Interval, Hull>(ctx, config);
}

void scan(const Irida::Context<>& ctx, const Kokkos::View<double*>& x) {
  Irida::exclusive_scan(Exec(), ctx, x, x, 1);
}

void scatter(const Irida::Halo<2>& halo, const Matrix& u, const Kokkos::View<double***>& v) {
  halo.scatter(Exec(), Irida::Sum{}, u, v);
}

#if defined(KOKKOS_ARCH_AMD_GFX942_APU)
/// Kokkos lets an MI300A's host do this, and Irida refuses it at run time.
void reduce_on_host(const Irida::Context<>& ctx, const Matrix& u) {
  Irida::all_reduce(Kokkos::DefaultHostExecutionSpace(), ctx, u, u);
}
#endif

// The checks of the assembly find these kernels by their names.

struct Arguments {
  Irida::DeviceContext dev;
  Irida::TeamWorkspace workspace;
  Matrix a;
  Matrix b;
  Flags flags;
  Irida::GlobalView<double**> global;
  Irida::TraceLabel label;
  int peer;
};

struct Signal : Arguments {
  KOKKOS_FUNCTION void operator()(const Member& team) const {
    dev.put_signal(team, a, b, &flags(0), 1, peer);
  }
};

struct Wait : Arguments {
  KOKKOS_FUNCTION void operator()(const Member& team) const {
    if (dev.wait_until(&flags(0), Irida::Compare::Equal, 1))
      dev.store(&a(team.league_rank(), 0), dev.load(&b(0, 0), peer), peer);
  }
};

struct Transfer : Arguments {
  KOKKOS_FUNCTION void operator()(const Member& team) const {
    const Irida::TraceSpan span(label, team, peer);
    dev.get(team, a, b, peer);
    dev.copy(team, a, peer, b, 0);
    a.remote(peer)(team.league_rank(), 0) = b(0, 0);
  }
};

struct Atomics : Arguments {
  KOKKOS_FUNCTION void operator()(const Member& team) const {
    std::uint64_t* at = &flags(team.league_rank());
    std::uint64_t value = dev.atomic_fetch_add(at, 1, peer);
    value = dev.atomic_fetch_sub(at, value, peer);
    value = dev.atomic_fetch_and(at, value, peer);
    value = dev.atomic_fetch_or(at, value, peer);
    value = dev.atomic_fetch_xor(at, value, peer);
    value = dev.atomic_fetch_min(at, value, peer);
    value = dev.atomic_fetch_max(at, value, peer);
    value = dev.atomic_exchange(at, value, peer);
    value = dev.atomic_compare_exchange(at, value, 0, peer);
    dev.atomic_fetch_add(&a(0, 0), static_cast<float>(value), peer);
  }
};

struct Global : Arguments {
  KOKKOS_FUNCTION void operator()(const Member& team) const {
    global(team.league_rank(), 0) += global(peer, 1);
  }
};

struct TeamAllReduce : Arguments {
  KOKKOS_FUNCTION void operator()(const Member& team) const {
    Irida::Team::all_reduce(team, workspace, a, b);
  }
};

struct TeamReduceScatter : Arguments {
  KOKKOS_FUNCTION void operator()(const Member& team) const {
    Irida::Team::reduce_scatter(team, workspace, a, b);
  }
};

struct TeamAllGather : Arguments {
  KOKKOS_FUNCTION void operator()(const Member& team) const {
    Irida::Team::all_gather(team, workspace, a, b);
  }
};

struct TeamAllToAll : Arguments {
  KOKKOS_FUNCTION void operator()(const Member& team) const {
    Irida::Team::all_to_all(team, workspace, a, b);
  }
};

template <class... Kernels>
void launch(const Arguments& arguments) {
  const Exec exec;
  (Irida::Impl::launch_on_gpu(Irida::Impl::instance_of(exec), "", 1, Kernels{arguments}), ...);
}

void user_kernels(const Arguments& arguments) {
  launch<Signal, Wait, Transfer, Atomics, Global, TeamAllReduce, TeamReduceScatter, TeamAllGather,
         TeamAllToAll>(arguments);
}

}  // namespace GpuCheck
