#pragma once

// What kernels need from an AMD GPU. Host/Irida_Arch.hpp documents the names.

#include <impl/Irida_AtomicOp.hpp>

#include <Kokkos_Core.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#define IRIDA_IMPL_PRAGMA(words) _Pragma(#words)
#define IRIDA_IMPL_UNROLL(times) IRIDA_IMPL_PRAGMA(unroll times)

namespace Irida::Impl::Arch {

inline constexpr bool on_device = true;

KOKKOS_FORCEINLINE_FUNCTION constexpr int native(MemoryScope scope) {
  if (scope == MemoryScope::Team) return __HIP_MEMORY_SCOPE_WORKGROUP;
  return scope == MemoryScope::Device ? __HIP_MEMORY_SCOPE_AGENT : __HIP_MEMORY_SCOPE_SYSTEM;
}

template <class Word>
KOKKOS_FORCEINLINE_FUNCTION Word load(const Word* at, MemoryOrder order, MemoryScope scope) {
  return __hip_atomic_load(at, builtin_order(load_half(order)), native(scope));
}

template <class Word>
KOKKOS_FORCEINLINE_FUNCTION void store(Word* at, Word value, MemoryOrder order, MemoryScope scope) {
  __hip_atomic_store(at, value, builtin_order(store_half(order)), native(scope));
}

template <class Word>
KOKKOS_FORCEINLINE_FUNCTION Word compare_exchange(Word* at, Word expected, Word desired,
                                                  MemoryOrder order, MemoryScope scope) {
  __hip_atomic_compare_exchange_strong(at, &expected, desired, builtin_order(order),
                                       builtin_order(load_half(order)), native(scope));
  return expected;
}

/// PCIe carries integer add, swap and compare-and-swap only, and on gfx90a the floating-point
/// atomics do nothing in fine-grained memory.
template <AtomicOp Op, class T>
inline constexpr bool has_fetch =
    std::is_integral_v<T> && (Op == AtomicOp::Add || Op == AtomicOp::Exchange);

template <class T>
KOKKOS_FORCEINLINE_FUNCTION bool fetch_is_exact(T) {
  return true;
}

template <AtomicOp Op, class T>
KOKKOS_FORCEINLINE_FUNCTION T fetch(T* at, T value, MemoryOrder order, MemoryScope scope) {
  if constexpr (Op == AtomicOp::Add) {
    return __hip_atomic_fetch_add(at, value, builtin_order(order), native(scope));
  } else {
    return __hip_atomic_exchange(at, value, builtin_order(order), native(scope));
  }
}

KOKKOS_FORCEINLINE_FUNCTION void fence(MemoryOrder order, MemoryScope scope) {
// The built-in takes its order and scope as literals.
#define IRIDA_IMPL_FENCE_IN(name)                                                    \
  if (order == MemoryOrder::Acquire) __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, name); \
  if (order == MemoryOrder::Release) __builtin_amdgcn_fence(__ATOMIC_RELEASE, name); \
  if (order == MemoryOrder::AcqRel) __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, name);  \
  if (order == MemoryOrder::SeqCst) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, name)

  if (scope == MemoryScope::Team) {
    IRIDA_IMPL_FENCE_IN("workgroup");
  } else if (scope == MemoryScope::Device) {
    IRIDA_IMPL_FENCE_IN("agent");
  } else {
    IRIDA_IMPL_FENCE_IN("");
  }
#undef IRIDA_IMPL_FENCE_IN
}

/// Nothing promises that 16 bytes cross a link as one, so the flag is released after the data.
KOKKOS_FORCEINLINE_FUNCTION void store_packet(Packet* at, Packet packet) {
  store(&at->data, packet.data, MemoryOrder::Relaxed, MemoryScope::System);
  store(&at->flag, packet.flag, MemoryOrder::Release, MemoryScope::System);
}

KOKKOS_FORCEINLINE_FUNCTION Packet load_packet(const Packet* at, std::uint64_t wanted) {
  const std::uint64_t flag = load(&at->flag, MemoryOrder::Relaxed, MemoryScope::System);
  if (flag < wanted) return {flag, 0};
  fence(MemoryOrder::Acquire, MemoryScope::System);
  return {flag, load(&at->data, MemoryOrder::Relaxed, MemoryScope::System)};
}

/// A release waits for its own wavefront's accesses, and a workgroup barrier need not wait for
/// any. So each wavefront first waits for its own, which may be on their way to another GPU.
KOKKOS_FORCEINLINE_FUNCTION void drain() {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  __builtin_amdgcn_s_waitcnt(0);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/// An acquire invalidates lines of the L2 cache that all teams share, so it is done once.
inline constexpr MemoryOrder poll_order = MemoryOrder::Relaxed;
inline constexpr std::uint64_t polls_per_check = 4096;

KOKKOS_FORCEINLINE_FUNCTION void pause(std::uint64_t polls) {
  if (polls > 64) __builtin_amdgcn_s_sleep(4);
}

KOKKOS_FORCEINLINE_FUNCTION void prefetch(const std::byte*, std::int64_t) {}

KOKKOS_INLINE_FUNCTION std::uint64_t nanoseconds(std::uint64_t gpu_clock_khz) {
  // The counter ticks at 25 or 100 MHz on Instinct GPUs: a whole number of nanoseconds.
  const std::uint32_t period = 1'000'000U / static_cast<std::uint32_t>(gpu_clock_khz);
  return static_cast<std::uint64_t>(wall_clock64()) * (period > 0 ? period : 1);
}

/// The compiler is kept from seeing that this never changes. It would compute all that follows from
/// it before a persistent kernel's outermost loop, and run out of registers.
template <class Member>
KOKKOS_FORCEINLINE_FUNCTION int thread_index(const Member&) {
  auto index = static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
  asm volatile("" : "+v"(index));
  __builtin_assume(index >= 0 && index < 1024);
  return index;
}

template <class Member>
KOKKOS_FORCEINLINE_FUNCTION int thread_count(const Member&) {
  return static_cast<int>(blockDim.y * blockDim.x);
}

template <std::size_t Bytes>
KOKKOS_FORCEINLINE_FUNCTION std::byte* team_memory(std::byte*) {
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): team memory has no initializer
  __shared__ __align__(128) std::byte memory[Bytes];
  return memory;
}

KOKKOS_INLINE_FUNCTION void refuse_remote(int, int) {
  Kokkos::abort("Irida::SymmetricView::remote: the rank is out of range or is not a peer");
}

}  // namespace Irida::Impl::Arch
