#pragma once

#include <support/Sizes.hpp>

#include <Irida.hpp>

#include <catch2/catch_test_macros.hpp>

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace Test {

using Exec = Kokkos::DefaultExecutionSpace;
using Memory = Exec::memory_space;
using Context = Irida::Context<Memory>;
using Range = Kokkos::RangePolicy<Exec>;
using Teams = Kokkos::TeamPolicy<Exec>;
using Member = Teams::member_type;

inline constexpr bool on_gpu = !std::is_same_v<Memory, Kokkos::HostSpace>;
inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// Who is a peer depends on the nodes and on IRIDA_MAX_PEERS.
inline Context make_context(std::size_t heap_bytes = 8 * mebibyte, double timeout_seconds = 60) {
  MPI_Barrier(MPI_COMM_WORLD);  // so that a short time-out does not hit a rank that comes late
  return Context(MPI_COMM_WORLD, {heap_bytes, timeout_seconds});
}

/// Skips the test unless all ranks are peers.
inline Context make_peer_context(std::size_t heap_bytes = 8 * mebibyte,
                                 double timeout_seconds = 60) {
  Context ctx = make_context(heap_bytes, timeout_seconds);
  if (!ctx.impl_state().all_are_peers()) SKIP("needs all ranks to be peers");
  return ctx;
}

/// Skips the test unless kernels can reach all ranks.
inline Context make_reaching_context(std::size_t heap_bytes = 8 * mebibyte) {
  Context ctx = make_context(heap_bytes);
  if (!ctx.all_are_peers() && !ctx.impl_state().settings().progress_thread)
    SKIP("needs all ranks to be peers, or the progress thread");
  return ctx;
}

/// Whether a GPU leaves the context's messages to the progress thread, so that calls do not block.
inline bool defers(const Context& ctx) {
  return ctx.impl_state().defers_collectives();
}

inline int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

inline int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline void require_ranks(int min_ranks) {
  if (world_size() < min_ranks) SKIP("needs " << min_ranks << " ranks");
}

/// Skips a test of the order of kernels where a launch returns only when its kernel has finished.
inline void require_asynchronous_launches() {
  if (Irida::Impl::ExecutionBackend<Exec>::is_synchronous)
    SKIP("a kernel on the host has finished when its launch returns, so none can be overtaken");
}

inline int next_rank(int steps = 1) {
  return (world_rank() + steps + world_size()) % world_size();
}

/// Test data: bits that depend on the rank, the position and the round.
KOKKOS_INLINE_FUNCTION std::uint64_t noise(int rank, std::int64_t position, int round = 0) {
  using Irida::Impl::hash_combine;
  return hash_combine(hash_combine(hash_combine(1, static_cast<std::uint64_t>(rank)),
                                   static_cast<std::uint64_t>(position)),
                      static_cast<std::uint64_t>(round));
}

/// From 1 to 1000, so that sums over ranks are exact in a float.
KOKKOS_INLINE_FUNCTION int sample(int rank, std::int64_t position, int round = 0) {
  return 1 + static_cast<int>(noise(rank, position, round) % 1000);
}

KOKKOS_INLINE_FUNCTION int sample_sum(int ranks, std::int64_t position, int round = 0) {
  int sum = 0;
  for (int rank = 0; rank < ranks; ++rank) sum += sample(rank, position, round);
  return sum;
}

/// Sets a one-dimensional view to sample(rank, i, round), without a fence.
template <class View>
void fill(const View& view, int rank, int round = 0, const Exec& exec = Exec()) {
  Kokkos::parallel_for(
      "fill", Range(exec, 0, view.extent(0)), KOKKOS_LAMBDA(int i) {
        view(i) = static_cast<typename View::value_type>(sample(rank, i, round));
      });
}

/// How many elements of a one-dimensional view are not the sum of the samples of `ranks` ranks
/// from `first_rank` on.
template <class View>
int wrong_sums(const View& view, int first_rank, int ranks, int round = 0,
               const Exec& exec = Exec()) {
  int wrong = 0;
  Kokkos::parallel_reduce(
      "check", Range(exec, 0, view.extent(0)),
      KOKKOS_LAMBDA(int i, int& count) {
        int sum = 0;
        for (int r = 0; r < ranks; ++r) sum += sample(first_rank + r, i, round);
        count += view(i) == static_cast<typename View::value_type>(sum) ? 0 : 1;
      },
      wrong);
  return wrong;
}

template <class View>
int wrong_samples(const View& view, int rank, int round = 0) {
  return wrong_sums(view, rank, 1, round);
}

template <class View>
auto on_host(const View& view) {
  return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), view);
}

/// A counter that kernels can add to and the host can read.
class Tally {
 public:
  KOKKOS_FUNCTION void count_if(bool condition) const {
    if (condition) Kokkos::atomic_add(m_count.data(), 1);
  }
  int total() const { return on_host(m_count)(); }

 private:
  Kokkos::View<int, Memory> m_count{"tally"};
};

inline void delay(int microseconds) {
  std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
}

/// Delays one rank, in turn.
inline void skew(int round, int microseconds = 100) {
  if (round % world_size() == world_rank()) delay(microseconds);
}

/// Keeps the calling thread of a kernel busy.
KOKKOS_INLINE_FUNCTION void linger(std::uint64_t microseconds) {
  constexpr std::uint64_t instinct_clock_khz = 100'000;
  const std::uint64_t start = Irida::Impl::Arch::nanoseconds(instinct_clock_khz);
  while (Irida::Impl::Arch::nanoseconds(instinct_clock_khz) < start + 1000 * microseconds) {
  }
}

inline void synchronize(const Context& ctx) {
  Irida::barrier(Exec(), ctx);
  ctx.fence(Exec());
}

/// The message of the ErrorType that `action` throws. Other exceptions pass through.
template <class ErrorType = Irida::Error, class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const ErrorType& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline void check_mentions(const std::string& message,
                           std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    CAPTURE(message, part);
    CHECK(message.find(part) != std::string::npos);
  }
}

inline void check_same_on_all_ranks(std::string_view bytes) {
  const std::uint64_t mine = Irida::Impl::hash_of(bytes);
  std::uint64_t first = mine;
  MPI_Bcast(&first, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
  CHECK(mine == first);
}

}  // namespace Test
