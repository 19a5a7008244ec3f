#pragma once

// The Architecture of an AMD GPU. impl/backend/Irida_Concepts.hpp documents its members.

#include <Cuda/Irida_CommonArch.hpp>

#include <type_traits>

#define IRIDA_IMPL_UNROLL(times) IRIDA_IMPL_PRAGMA(unroll times)

namespace Irida::Impl {

class HipArch : public CommonGpuArch {
  KOKKOS_FORCEINLINE_FUNCTION static constexpr int native(MemoryScope scope) {
    if (scope == MemoryScope::Team) return __HIP_MEMORY_SCOPE_WORKGROUP;
    return scope == MemoryScope::Device ? __HIP_MEMORY_SCOPE_AGENT : __HIP_MEMORY_SCOPE_SYSTEM;
  }

  /// A release beyond the team writes the L2 cache back, and must then wait for that. LLVM before
  /// February 2026 can drop its own wait, but it cannot drop one that is written in assembly.
  KOKKOS_FORCEINLINE_FUNCTION static void wait_for_write_back(MemoryScope scope) {
    if (scope == MemoryScope::Team) return;
#if defined(__GFX12__)
    asm volatile("s_wait_storecnt 0x0" ::: "memory");
#else
    asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
#endif
  }

  /// Calls write(), a relaxed atomic, between the fences that give it `order`. Every release thus
  /// goes through fence(), and gets its wait for the write-back.
  template <class Write>
  KOKKOS_FORCEINLINE_FUNCTION static auto ordered(MemoryOrder order, MemoryScope scope,
                                                  const Write& write) {
    fence(store_half(order), scope);
    const auto result = write();
    fence(load_half(order), scope);
    return result;
  }

 public:
  KOKKOS_FORCEINLINE_FUNCTION static void fence(MemoryOrder order, MemoryScope scope) {
// The built-in takes its order and scope as literals.
#define IRIDA_IMPL_FENCE(literal)                                               \
  if (scope == MemoryScope::Team) __builtin_amdgcn_fence(literal, "workgroup"); \
  if (scope == MemoryScope::Device) __builtin_amdgcn_fence(literal, "agent");   \
  if (scope == MemoryScope::System) __builtin_amdgcn_fence(literal, "")

    if (store_half(order) != MemoryOrder::Relaxed) {
      IRIDA_IMPL_FENCE(__ATOMIC_RELEASE);
      wait_for_write_back(scope);
    }
    if (order == MemoryOrder::SeqCst) {
      IRIDA_IMPL_FENCE(__ATOMIC_SEQ_CST);
      wait_for_write_back(scope);
    } else if (load_half(order) == MemoryOrder::Acquire) {
      IRIDA_IMPL_FENCE(__ATOMIC_ACQUIRE);
    }
#undef IRIDA_IMPL_FENCE
  }

  template <class Word>
  KOKKOS_FORCEINLINE_FUNCTION static Word load(const Word* at, MemoryOrder order,
                                               MemoryScope scope) {
    return __hip_atomic_load(at, builtin_order(load_half(order)), native(scope));
  }

  template <class Word>
  KOKKOS_FORCEINLINE_FUNCTION static void store(Word* at, Word value, MemoryOrder order,
                                                MemoryScope scope) {
    ordered(store_half(order), scope, [&] {
      __hip_atomic_store(at, value, __ATOMIC_RELAXED, native(scope));
      return value;
    });
  }

  template <class Word>
  KOKKOS_FORCEINLINE_FUNCTION static Word compare_exchange(Word* at, Word expected, Word desired,
                                                           MemoryOrder order, MemoryScope scope) {
    return ordered(order, scope, [&] {
      __hip_atomic_compare_exchange_strong(at, &expected, desired, __ATOMIC_RELAXED,
                                           __ATOMIC_RELAXED, native(scope));
      return expected;
    });
  }

  /// PCIe carries integer add, swap and compare-and-swap only, and on gfx90a the floating-point
  /// atomics do nothing in fine-grained memory.
  template <AtomicOp Op, class T>
  static constexpr bool has_fetch =
      std::is_integral_v<T> && (Op == AtomicOp::Add || Op == AtomicOp::Exchange);

  static constexpr float min_float_operand = 0;

  template <AtomicOp Op, class T>
  KOKKOS_FORCEINLINE_FUNCTION static T fetch(T* at, T value, MemoryOrder order, MemoryScope scope) {
    return ordered(order, scope, [&] {
      if constexpr (Op == AtomicOp::Add) {
        return __hip_atomic_fetch_add(at, value, __ATOMIC_RELAXED, native(scope));
      } else {
        return __hip_atomic_exchange(at, value, __ATOMIC_RELAXED, native(scope));
      }
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION static void store_packet(Packet* at, Packet packet) {
    store(&at->low, packet.low, MemoryOrder::Relaxed, MemoryScope::System);
    store(&at->high, packet.high, MemoryOrder::Relaxed, MemoryScope::System);
  }

  KOKKOS_FORCEINLINE_FUNCTION static Packet load_packet(const Packet* at) {
    return {load(&at->low, MemoryOrder::Relaxed, MemoryScope::System),
            load(&at->high, MemoryOrder::Relaxed, MemoryScope::System)};
  }

  /// A release waits only for its own wavefront's accesses, and a workgroup barrier need not wait
  /// for any. So each wavefront first waits for its own, which may be on their way to another GPU.
  KOKKOS_FORCEINLINE_FUNCTION static void drain() {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
#if defined(__GFX12__)
    // Loads, stores, the LDS and scalar loads each have a counter and an instruction of their own.
    asm volatile("s_wait_loadcnt_dscnt 0x0\n\ts_wait_storecnt 0x0\n\ts_wait_kmcnt 0x0" ::
                     : "memory");
#else
    __builtin_amdgcn_s_waitcnt(0);
#endif
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
  }

  // Plain accesses, since the effect of non-temporal ones has not been measured.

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

  /// There is no instruction for it.
  KOKKOS_FORCEINLINE_FUNCTION static void prefetch_line(const std::byte*) {}
  KOKKOS_FORCEINLINE_FUNCTION static void discard_line(std::byte*) {}

  /// An acquire invalidates lines of the L2 cache that all teams share, so a wait acquires only
  /// once, at its end.
  static constexpr MemoryOrder poll_order = MemoryOrder::Relaxed;
  static constexpr std::uint64_t polls_per_check = 4096;
  static constexpr std::uint64_t quick_polls = 64;

  KOKKOS_FORCEINLINE_FUNCTION static void pause(std::uint64_t polls) {
    if (polls > quick_polls) __builtin_amdgcn_s_sleep(4);
  }

  KOKKOS_INLINE_FUNCTION static std::uint64_t nanoseconds(std::uint64_t gpu_clock_khz) {
    // The counter ticks at 25 or 100 MHz on Instinct GPUs: a whole number of nanoseconds.
    const std::uint32_t period = 1'000'000U / static_cast<std::uint32_t>(gpu_clock_khz);
    return static_cast<std::uint64_t>(wall_clock64()) * (period > 0 ? period : 1);
  }

  KOKKOS_FORCEINLINE_FUNCTION static std::int64_t opaque(std::int64_t index) {
    asm volatile("" : "+v"(index));
    return index;
  }

  /// Hides from the compiler that the index never changes. Otherwise it would compute everything
  /// that depends on it ahead of a persistent kernel's outermost loop, and run out of registers.
  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION static int thread_index(const Member& team) {
    int index = CommonGpuArch::thread_index(team);
    asm volatile("" : "+v"(index));
    __builtin_assume(index >= 0 && index < 1024);
    return index;
  }

  /// Likewise. It would also be kept in a vector register, since it is loaded as 16 bits.
  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION static int thread_count(const Member& team) {
    int count = CommonGpuArch::thread_count(team);
    asm volatile("" : "+v"(count));
    count = __builtin_amdgcn_readfirstlane(count);
    __builtin_assume(count > 0 && count <= 1024);
    return count;
  }
};

static_assert(Architecture<HipArch>);
using Arch = HipArch;

}  // namespace Irida::Impl
