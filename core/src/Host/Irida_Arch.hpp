#pragma once

// What kernels need from a CPU. The GPU back ends define the same names.

#include <Host/Irida_Runtime.hpp>
#include <impl/sync/Irida_AtomicOp.hpp>
#include <impl/sync/Irida_Failure.hpp>
#include <impl/sync/Irida_Packet.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>

/// Says how often a GPU's compiler should unroll the loop that follows. Left to itself it unrolls
/// short and rare loops too, and a kernel then spends its time fetching instructions.
#define IRIDA_IMPL_UNROLL(times)

/// States a condition that always holds on a GPU, so that the compiler may leave out the code for
/// the opposite case. Only NVIDIA's compiler is told, where the gain has been measured.
#define IRIDA_IMPL_ASSUME_ON_GPU(condition)

namespace Irida::Impl::Arch {

inline constexpr bool on_device = false;

// Atomics, on integers of 4 and 8 bytes. Caches are coherent, so every scope is the system.

template <class Word>
KOKKOS_FORCEINLINE_FUNCTION Word load(const Word* at, MemoryOrder order, MemoryScope) {
  return __atomic_load_n(at, builtin_order(load_half(order)));
}

template <class Word>
KOKKOS_FORCEINLINE_FUNCTION void store(Word* at, Word value, MemoryOrder order, MemoryScope) {
  __atomic_store_n(at, value, builtin_order(store_half(order)));
}

/// Returns the value found.
template <class Word>
KOKKOS_FORCEINLINE_FUNCTION Word compare_exchange(Word* at, Word expected, Word desired,
                                                  MemoryOrder order, MemoryScope) {
  __atomic_compare_exchange_n(at, &expected, desired, false, builtin_order(order),
                              builtin_order(load_half(order)));
  return expected;
}

/// Whether fetch() takes this operation and type. All others are built on compare_exchange().
template <AtomicOp Op, class T>
inline constexpr bool has_fetch =
    std::is_integral_v<T> && Op != AtomicOp::Min && Op != AtomicOp::Max;

/// Whether fetch() gives the right result for this operand.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION bool fetch_is_exact(T) {
  return true;
}

template <AtomicOp Op, class T>
KOKKOS_FORCEINLINE_FUNCTION T fetch(T* at, T value, MemoryOrder order, MemoryScope) {
  if constexpr (Op == AtomicOp::Add) {
    return __atomic_fetch_add(at, value, builtin_order(order));
  } else if constexpr (Op == AtomicOp::And) {
    return __atomic_fetch_and(at, value, builtin_order(order));
  } else if constexpr (Op == AtomicOp::Or) {
    return __atomic_fetch_or(at, value, builtin_order(order));
  } else if constexpr (Op == AtomicOp::Xor) {
    return __atomic_fetch_xor(at, value, builtin_order(order));
  } else {
    return __atomic_exchange_n(at, value, builtin_order(order));
  }
}

KOKKOS_FORCEINLINE_FUNCTION void fence(MemoryOrder order, MemoryScope) {
  __atomic_thread_fence(builtin_order(order));
}

/// Each half is atomic, and on a GPU nothing else is ordered by them. There the end of a kernel
/// orders a call's accesses before the next call's; here the packet has to.
KOKKOS_FORCEINLINE_FUNCTION void store_packet(Packet* at, Packet packet) {
  store(&at->high, packet.high, MemoryOrder::Relaxed, MemoryScope::System);
  store(&at->low, packet.low, MemoryOrder::Release, MemoryScope::System);
}

KOKKOS_FORCEINLINE_FUNCTION Packet load_packet(const Packet* at) {
  return {load(&at->low, MemoryOrder::Acquire, MemoryScope::System),
          load(&at->high, MemoryOrder::Relaxed, MemoryScope::System)};
}

/// Run by every thread before a team barrier after which one of them releases for all.
KOKKOS_FORCEINLINE_FUNCTION void drain() {}

// Waiting.

/// The order of each load of a polled flag. An acquire fence follows a relaxed poll.
inline constexpr MemoryOrder poll_order = MemoryOrder::Acquire;
/// A wait looks at the clock and for other ranks' failures once in this many polls.
inline constexpr std::uint64_t polls_per_check = 256;

/// Spins for a few microseconds, then gives the core away: it may be what the other rank needs.
KOKKOS_FORCEINLINE_FUNCTION void pause(std::uint64_t polls) {
  constexpr std::uint64_t spins = 128;
  if (polls > spins) {
    idle(polls - spins);
    return;
  }
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

KOKKOS_FORCEINLINE_FUNCTION void prefetch(const std::byte* data, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += 64) {
    __builtin_prefetch(data + at);
    asm volatile("");  // GCC deletes a loop that only prefetches
  }
}

KOKKOS_INLINE_FUNCTION std::uint64_t nanoseconds(std::uint64_t /*gpu_clock_khz*/) {
  return steady_nanoseconds();
}

/// Returns `index`, which the compiler may then know nothing about. For the counter of an unrolled
/// loop, from which AMD's compiler would otherwise derive a counter for each access, and run out of
/// registers.
KOKKOS_FORCEINLINE_FUNCTION std::int64_t opaque(std::int64_t index) {
  return index;
}

// Teams.

/// The calling thread among all of its team's threads, vector lanes included.
template <class Member>
KOKKOS_FORCEINLINE_FUNCTION int thread_index(const Member& team) {
  return team.team_rank();
}

template <class Member>
KOKKOS_FORCEINLINE_FUNCTION int thread_count(const Member& team) {
  return team.team_size();
}

/// The fastest memory that a team's threads share. A CPU has none better than the caller's own.
template <std::size_t Bytes>
KOKKOS_FORCEINLINE_FUNCTION std::byte* team_shared_memory(std::byte* fallback) {
  return fallback;
}

[[noreturn]] KOKKOS_INLINE_FUNCTION void refuse_remote(int rank, int size) {
  throw_unreachable("SymmetricView::remote", rank, size);
}

}  // namespace Irida::Impl::Arch
