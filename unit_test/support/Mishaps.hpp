#pragma once

// What the tests of mistakes and mishaps share.

#include <support/Testing.hpp>

#include <vector>

namespace Test {

using Ints = Kokkos::View<int*, Memory>;

/// All peers, MPI alone, and with enough ranks a mixture.
inline std::vector<int> peer_limits() {
  return world_size() > 2 ? std::vector{0, 1, 2} : std::vector{0, 1};
}

/// A test that expects to be told at once checks that it gets no Timeout.
inline Context context_with(int max_peers, double timeout_seconds = 60) {
  MPI_Barrier(MPI_COMM_WORLD);
  return Context(MPI_COMM_WORLD, {8 * mebibyte, timeout_seconds, max_peers});
}

/// The message of what `action` throws, at once or at the next fence.
template <class ErrorType = Irida::Error, class Action>
std::string error_by_fence(const Context& ctx, const Action& action) {
  return error_of<ErrorType>([&] {
    action();
    ctx.fence();
  });
}

inline void check_works(const Context& ctx) {
  const Ints u("u", 100);
  fill(u, ctx.rank(), 7);
  Irida::all_reduce(Exec(), ctx, u, u);
  ctx.fence();
  CHECK(wrong_sums(u, 0, ctx.size(), 7) == 0);
}

/// Takes note of whatever has broken a context, so that it can be destroyed.
inline void settle(const Context& ctx) {
  Kokkos::fence();
  MPI_Barrier(MPI_COMM_WORLD);
  error_of([&] { ctx.fence(); });
}

inline void make_invalid_access(const Context& ctx) {
  const auto dev = ctx.device();
  Kokkos::parallel_for(Range(0, 1), KOKKOS_LAMBDA(int) { dev.signal(nullptr, 1, 99); });
  Kokkos::fence();
}

/// A periodic row of ranks, each of which owns one cell of `components` integers.
struct Row {
  using Field = Kokkos::View<int**, Kokkos::LayoutRight, Memory>;

  explicit Row(const Context& ctx, int components = 5)
      : u("u", 3, components), halo(ctx, {.ranks = {ctx.size()}, .periodic = {true}}, u) {}

  void write(int step) const { fill(Kokkos::subview(u, 1, Kokkos::ALL), world_rank(), step); }

  int wrong_ghosts(int step) const {
    return wrong_samples(Kokkos::subview(u, 0, Kokkos::ALL), next_rank(-1), step) +
           wrong_samples(Kokkos::subview(u, 2, Kokkos::ALL), next_rank(), step);
  }

  Field u;
  Irida::Halo<1> halo;
};

inline bool borders(int rank) {
  return world_rank() != rank && (next_rank() == rank || next_rank(-1) == rank);
}

}  // namespace Test
