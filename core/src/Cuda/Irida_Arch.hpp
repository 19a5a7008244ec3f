#pragma once

// What kernels need from an NVIDIA GPU. Host/Irida_Arch.hpp documents the names.

#include <impl/sync/Irida_AtomicOp.hpp>
#include <impl/sync/Irida_Packet.hpp>

#include <Kokkos_Core.hpp>

#include <cuda/atomic>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#if __CUDA_ARCH__ < 700
#error "Irida needs compute capability 7.0 or later: threads of one warp wait independently."
#endif

#define IRIDA_IMPL_PRAGMA(words) _Pragma(#words)
#define IRIDA_IMPL_UNROLL(times) IRIDA_IMPL_PRAGMA(unroll(times))
#define IRIDA_IMPL_ASSUME_ON_GPU(condition) __builtin_assume(condition)

namespace Irida::Impl::Arch {

inline constexpr bool on_device = true;

KOKKOS_FORCEINLINE_FUNCTION constexpr cuda::memory_order native(MemoryOrder order) {
  return static_cast<cuda::memory_order>(builtin_order(order));
}

template <class T, class Use>
KOKKOS_FORCEINLINE_FUNCTION auto with_reference(T* at, MemoryScope scope, const Use& use) {
  if (scope == MemoryScope::Team) return use(cuda::atomic_ref<T, cuda::thread_scope_block>(*at));
  if (scope == MemoryScope::Device) return use(cuda::atomic_ref<T, cuda::thread_scope_device>(*at));
  return use(cuda::atomic_ref<T, cuda::thread_scope_system>(*at));
}

template <class Word>
KOKKOS_FORCEINLINE_FUNCTION Word load(const Word* at, MemoryOrder order, MemoryScope scope) {
  return with_reference(const_cast<Word*>(at), scope,
                        [=](auto word) { return word.load(native(load_half(order))); });
}

template <class Word>
KOKKOS_FORCEINLINE_FUNCTION void store(Word* at, Word value, MemoryOrder order, MemoryScope scope) {
  with_reference(at, scope, [=](auto word) { word.store(value, native(store_half(order))); });
}

template <class Word>
KOKKOS_FORCEINLINE_FUNCTION Word compare_exchange(Word* at, Word expected, Word desired,
                                                  MemoryOrder order, MemoryScope scope) {
  with_reference(at, scope, [&](auto word) {
    word.compare_exchange_strong(expected, desired, native(order), native(load_half(order)));
  });
  return expected;
}

template <AtomicOp Op, class T>
inline constexpr bool has_fetch =
    std::is_integral_v<T> || (std::is_floating_point_v<T> && Op == AtomicOp::Add);

/// The hardware's float add flushes subnormals to zero. With an operand of at least 2^-100 that
/// changes nothing: a subnormal in memory is under half an ulp, and no sum is subnormal.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION bool fetch_is_exact([[maybe_unused]] T value) {
  if constexpr (std::is_same_v<T, float>) {
    return fabsf(value) >= 0x1p-100F;
  } else {
    return true;
  }
}

template <AtomicOp Op, class T>
KOKKOS_FORCEINLINE_FUNCTION T fetch(T* at, T value, MemoryOrder order, MemoryScope scope) {
  return with_reference(at, scope, [=](auto word) -> T {
    if constexpr (Op == AtomicOp::Add) {
      return word.fetch_add(value, native(order));
    } else if constexpr (Op == AtomicOp::And) {
      return word.fetch_and(value, native(order));
    } else if constexpr (Op == AtomicOp::Or) {
      return word.fetch_or(value, native(order));
    } else if constexpr (Op == AtomicOp::Xor) {
      return word.fetch_xor(value, native(order));
    } else if constexpr (Op == AtomicOp::Min) {
      return word.fetch_min(value, native(order));
    } else if constexpr (Op == AtomicOp::Max) {
      return word.fetch_max(value, native(order));
    } else {
      return word.exchange(value, native(order));
    }
  });
}

KOKKOS_FORCEINLINE_FUNCTION void fence(MemoryOrder order, MemoryScope scope) {
  cuda::atomic_thread_fence(native(order), scope == MemoryScope::Team ? cuda::thread_scope_block
                                           : scope == MemoryScope::Device
                                               ? cuda::thread_scope_device
                                               : cuda::thread_scope_system);
}

/// One instruction, in which PTX makes each element atomic.
KOKKOS_FORCEINLINE_FUNCTION void store_packet(Packet* at, Packet packet) {
  asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" ::"l"(at), "l"(packet.low),
               "l"(packet.high)
               : "memory");
}

KOKKOS_FORCEINLINE_FUNCTION Packet load_packet(const Packet* at) {
  Packet packet;
  asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];"
               : "=l"(packet.low), "=l"(packet.high)
               : "l"(at)
               : "memory");
  return packet;
}

/// Nothing: in PTX's memory model a release also covers what a barrier ordered before it.
KOKKOS_FORCEINLINE_FUNCTION void drain() {}

/// An acquiring load costs only an invalidation of the L1 cache, far less than a system fence.
inline constexpr MemoryOrder poll_order = MemoryOrder::Acquire;
inline constexpr std::uint64_t polls_per_check = 4096;

KOKKOS_FORCEINLINE_FUNCTION void pause(std::uint64_t polls) {
  if (polls > 64) __nanosleep(128);
}

KOKKOS_FORCEINLINE_FUNCTION void prefetch(const std::byte*, std::int64_t) {}

KOKKOS_INLINE_FUNCTION std::uint64_t nanoseconds(std::uint64_t /*gpu_clock_khz*/) {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

KOKKOS_FORCEINLINE_FUNCTION std::int64_t opaque(std::int64_t index) {
  return index;
}

template <class Member>
KOKKOS_FORCEINLINE_FUNCTION int thread_index(const Member&) {
  return static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
}

template <class Member>
KOKKOS_FORCEINLINE_FUNCTION int thread_count(const Member&) {
  return static_cast<int>(blockDim.y * blockDim.x);
}

template <std::size_t Bytes>
KOKKOS_FORCEINLINE_FUNCTION std::byte* team_shared_memory(std::byte*) {
  __shared__ __align__(128) std::byte memory[Bytes];
  return memory;
}

KOKKOS_INLINE_FUNCTION void refuse_remote(int, int) {
  Kokkos::abort("Irida::SymmetricView::remote: the rank is out of range or is not a peer");
}

}  // namespace Irida::Impl::Arch
