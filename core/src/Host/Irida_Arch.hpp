#pragma once

// The Architecture of a CPU. impl/backend/Irida_Concepts.hpp documents its members.

#include <Host/Irida_Runtime.hpp>
#include <impl/backend/Irida_Concepts.hpp>
#include <impl/sync/Irida_StatusPage.hpp>

#include <type_traits>

#define IRIDA_IMPL_UNROLL(times)

namespace Irida::Impl {

struct HostArch {
  static constexpr bool on_device = false;

  // Caches are coherent, so the atomics treat every scope as the system.

  template <class Word>
  KOKKOS_FORCEINLINE_FUNCTION static Word load(const Word* at, MemoryOrder order, MemoryScope) {
    return __atomic_load_n(at, builtin_order(load_half(order)));
  }

  template <class Word>
  KOKKOS_FORCEINLINE_FUNCTION static void store(Word* at, Word value, MemoryOrder order,
                                                MemoryScope) {
    __atomic_store_n(at, value, builtin_order(store_half(order)));
  }

  template <class Word>
  KOKKOS_FORCEINLINE_FUNCTION static Word compare_exchange(Word* at, Word expected, Word desired,
                                                           MemoryOrder order, MemoryScope) {
    __atomic_compare_exchange_n(at, &expected, desired, false, builtin_order(order),
                                builtin_order(load_half(order)));
    return expected;
  }

  template <AtomicOp Op, class T>
  static constexpr bool has_fetch =
      std::is_integral_v<T> && Op != AtomicOp::Min && Op != AtomicOp::Max;

  static constexpr float min_float_operand = 0;

  template <AtomicOp Op, class T>
  KOKKOS_FORCEINLINE_FUNCTION static T fetch(T* at, T value, MemoryOrder order, MemoryScope) {
    if constexpr (Op == AtomicOp::Add) {
      return __atomic_fetch_add(at, value, builtin_order(order));
    } else if constexpr (Op == AtomicOp::And) {
      return __atomic_fetch_and(at, value, builtin_order(order));
    } else if constexpr (Op == AtomicOp::Or) {
      return __atomic_fetch_or(at, value, builtin_order(order));
    } else if constexpr (Op == AtomicOp::Xor) {
      return __atomic_fetch_xor(at, value, builtin_order(order));
    } else {
      static_assert(Op == AtomicOp::Exchange);
      return __atomic_exchange_n(at, value, builtin_order(order));
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION static void fence(MemoryOrder order, MemoryScope) {
    __atomic_thread_fence(builtin_order(order));
  }

  KOKKOS_FORCEINLINE_FUNCTION static void store_packet(Packet* at, Packet packet) {
    store(&at->high, packet.high, MemoryOrder::Relaxed, MemoryScope::System);
    store(&at->low, packet.low, MemoryOrder::Release, MemoryScope::System);
  }

  KOKKOS_FORCEINLINE_FUNCTION static Packet load_packet(const Packet* at) {
    return {load(&at->low, MemoryOrder::Acquire, MemoryScope::System),
            load(&at->high, MemoryOrder::Relaxed, MemoryScope::System)};
  }

  KOKKOS_FORCEINLINE_FUNCTION static void drain() {}

  static constexpr MemoryOrder poll_order = MemoryOrder::Acquire;
  static constexpr std::uint64_t polls_per_check = 256;
  static constexpr std::uint64_t quick_polls = 128;

  /// Spins for a few microseconds, then gives up the core, which the awaited rank may need.
  KOKKOS_FORCEINLINE_FUNCTION static void pause(std::uint64_t polls) {
    if (polls > quick_polls) return idle(polls - quick_polls);
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  template <class Unit>
  KOKKOS_FORCEINLINE_FUNCTION static const Unit& load_streaming(const Unit* at) {
    return *at;
  }

  template <class Unit>
  KOKKOS_FORCEINLINE_FUNCTION static void store_streaming(Unit* at, const Unit& unit) {
    *at = unit;
  }

  template <class Unit>
  KOKKOS_FORCEINLINE_FUNCTION static const Unit& load_unit(const Unit* at) {
    return *at;
  }

  template <class Unit>
  KOKKOS_FORCEINLINE_FUNCTION static void store_unit(Unit* at, const Unit& unit) {
    *at = unit;
  }

  /// A CPU has no such instruction. This spoils the line, for the tests of a GPU's protocols.
  KOKKOS_FORCEINLINE_FUNCTION static void discard_line(std::byte* at) {
    __builtin_memset(at, 0xDD, discarded_line_bytes);
  }

  KOKKOS_FORCEINLINE_FUNCTION static void prefetch_line(const std::byte* at) {
    __builtin_prefetch(at);
  }

  KOKKOS_FORCEINLINE_FUNCTION static void prefetch(const std::byte* data, std::int64_t bytes) {
    constexpr std::int64_t cache_line_bytes = 64;
    for (std::int64_t at = 0; at < bytes; at += cache_line_bytes) {
      __builtin_prefetch(data + at);
      asm volatile("");  // GCC deletes a loop that only prefetches
    }
  }

  KOKKOS_INLINE_FUNCTION static std::uint64_t nanoseconds(std::uint64_t /*gpu_clock_khz*/) {
    return steady_nanoseconds();
  }

  KOKKOS_FORCEINLINE_FUNCTION static std::int64_t opaque(std::int64_t index) { return index; }

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION static int thread_index(const Member& team) {
    return team.team_rank();
  }

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION static int thread_count(const Member& team) {
    return team.team_size();
  }

  KOKKOS_FORCEINLINE_FUNCTION static bool all_in_team(bool condition) { return condition; }

  template <std::size_t Bytes>
  KOKKOS_FORCEINLINE_FUNCTION static std::byte* team_shared_memory(std::byte* fallback) {
    return fallback;
  }

  [[noreturn]] KOKKOS_INLINE_FUNCTION static void refuse_remote(int rank, int size) {
    throw_unreachable("SymmetricView::remote", rank, size);
  }
};

static_assert(Architecture<HostArch>);
using Arch = HostArch;

}  // namespace Irida::Impl
