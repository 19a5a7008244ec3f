#pragma once

// The Architecture of an NVIDIA GPU. impl/backend/Irida_Concepts.hpp documents its members.

#include <Cuda/Irida_CommonArch.hpp>

#include <cuda/atomic>

#include <type_traits>

#if __CUDA_ARCH__ < 700
#error "Irida needs compute capability 7.0 or later: threads of one warp wait independently."
#endif

#define IRIDA_IMPL_UNROLL(times) IRIDA_IMPL_PRAGMA(unroll(times))

namespace Irida::Impl {

class CudaArch : public CommonGpuArch {
  KOKKOS_FORCEINLINE_FUNCTION static constexpr cuda::memory_order native(MemoryOrder order) {
    return static_cast<cuda::memory_order>(builtin_order(order));
  }

  /// Calls use(reference) with an atomic reference to `at`, whose scope is part of its type.
  template <class T, class Use>
  KOKKOS_FORCEINLINE_FUNCTION static auto with_reference(T* at, MemoryScope scope, const Use& use) {
    if (scope == MemoryScope::Team) return use(cuda::atomic_ref<T, cuda::thread_scope_block>(*at));
    if (scope == MemoryScope::Device)
      return use(cuda::atomic_ref<T, cuda::thread_scope_device>(*at));
    return use(cuda::atomic_ref<T, cuda::thread_scope_system>(*at));
  }

 public:
  template <class Word>
  KOKKOS_FORCEINLINE_FUNCTION static Word load(const Word* at, MemoryOrder order,
                                               MemoryScope scope) {
    return with_reference(const_cast<Word*>(at), scope,
                          [=](auto word) { return word.load(native(load_half(order))); });
  }

  template <class Word>
  KOKKOS_FORCEINLINE_FUNCTION static void store(Word* at, Word value, MemoryOrder order,
                                                MemoryScope scope) {
    with_reference(at, scope, [=](auto word) { word.store(value, native(store_half(order))); });
  }

  template <class Word>
  KOKKOS_FORCEINLINE_FUNCTION static Word compare_exchange(Word* at, Word expected, Word desired,
                                                           MemoryOrder order, MemoryScope scope) {
    with_reference(at, scope, [&](auto word) {
      word.compare_exchange_strong(expected, desired, native(order), native(load_half(order)));
    });
    return expected;
  }

  template <AtomicOp Op, class T>
  static constexpr bool has_fetch =
      std::is_integral_v<T> || (std::is_floating_point_v<T> && Op == AtomicOp::Add);

  /// The hardware's float add flushes subnormals to zero. With an operand of at least 2^-100 that
  /// changes nothing: a subnormal in memory is under half an ulp, and no sum is subnormal.
  static constexpr float min_float_operand = 0x1p-100F;

  template <AtomicOp Op, class T>
  KOKKOS_FORCEINLINE_FUNCTION static T fetch(T* at, T value, MemoryOrder order, MemoryScope scope) {
    if constexpr (Op == AtomicOp::Add && std::is_same_v<T, std::uint64_t>) {
      // atomic_ref has code for local and shared memory too, for which ptxas spills registers. So
      // the counter of a trace would slow down every kernel that can be traced.
      if (order == MemoryOrder::Relaxed && scope == MemoryScope::System) {
        T old = 0;
        asm volatile("atom.relaxed.sys.global.add.u64 %0, [%1], %2;"
                     : "=l"(old)
                     : "l"(at), "l"(value)
                     : "memory");
        return old;
      }
    }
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

  KOKKOS_FORCEINLINE_FUNCTION static void fence(MemoryOrder order, MemoryScope scope) {
    cuda::thread_scope threads = cuda::thread_scope_system;
    if (scope == MemoryScope::Team) threads = cuda::thread_scope_block;
    if (scope == MemoryScope::Device) threads = cuda::thread_scope_device;
    cuda::atomic_thread_fence(native(order), threads);
  }

  /// One vector instruction, of which PTX makes each element atomic.
  KOKKOS_FORCEINLINE_FUNCTION static void store_packet(Packet* at, Packet packet) {
    asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" ::"l"(at), "l"(packet.low),
                 "l"(packet.high)
                 : "memory");
  }

  KOKKOS_FORCEINLINE_FUNCTION static Packet load_packet(const Packet* at) {
    Packet packet;
    asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];"
                 : "=l"(packet.low), "=l"(packet.high)
                 : "l"(at)
                 : "memory");
    return packet;
  }

  template <class Unit>
  KOKKOS_FORCEINLINE_FUNCTION static Unit load_streaming(const Unit* at) {
    if constexpr (sizeof(Unit) == 16) {
      const ulonglong2 words = __ldcs(reinterpret_cast<const ulonglong2*>(at));
      return {words.x, words.y};
    } else {
      return {__ldcs(&at->bits)};
    }
  }

  template <class Unit>
  KOKKOS_FORCEINLINE_FUNCTION static void store_streaming(Unit* at, const Unit& unit) {
    if constexpr (sizeof(Unit) == 16) {
      __stcs(reinterpret_cast<ulonglong2*>(at), ulonglong2{unit.low, unit.high});
    } else {
      __stcs(&at->bits, unit.bits);
    }
  }

  /// nvcc splits a plain access in two where it has lost track of the address's alignment.
  template <class Unit>
  KOKKOS_FORCEINLINE_FUNCTION static Unit load_unit(const Unit* at) {
    if constexpr (sizeof(Unit) == 16) {
      Unit unit;
      asm volatile("ld.global.v2.b64 {%0, %1}, [%2];"
                   : "=l"(unit.low), "=l"(unit.high)
                   : "l"(at)
                   : "memory");
      return unit;
    } else {
      return *at;
    }
  }

  template <class Unit>
  KOKKOS_FORCEINLINE_FUNCTION static void store_unit(Unit* at, const Unit& unit) {
    if constexpr (sizeof(Unit) == 16) {
      asm volatile("st.global.v2.b64 [%0], {%1, %2};" ::"l"(at), "l"(unit.low), "l"(unit.high)
                   : "memory");
    } else {
      *at = unit;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION static void prefetch_line(const std::byte* at) {
    asm volatile("prefetch.L2 [%0];" ::"l"(at));
  }

  /// In PTX's memory model this is a write of an undefined value.
  KOKKOS_FORCEINLINE_FUNCTION static void discard_line([[maybe_unused]] std::byte* at) {
#if __CUDA_ARCH__ >= 800
    asm volatile("discard.global.L2 [%0], 128;" ::"l"(at) : "memory");
#endif
  }

  /// Nothing to do: in PTX's memory model a release also covers what a barrier ordered before it.
  KOKKOS_FORCEINLINE_FUNCTION static void drain() {}

  /// Every poll acquires: that only invalidates the L1 cache, which costs far less than a system
  /// fence after the wait.
  static constexpr MemoryOrder poll_order = MemoryOrder::Acquire;
  static constexpr std::uint64_t polls_per_check = 4096;
  static constexpr std::uint64_t quick_polls = 64;

  KOKKOS_FORCEINLINE_FUNCTION static void pause(std::uint64_t polls) {
    if (polls > quick_polls) __nanosleep(128);
  }

  KOKKOS_INLINE_FUNCTION static std::uint64_t nanoseconds(std::uint64_t /*gpu_clock_khz*/) {
    std::uint64_t now = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
  }

  KOKKOS_FORCEINLINE_FUNCTION static std::int64_t opaque(std::int64_t index) { return index; }
};

static_assert(Architecture<CudaArch>);
using Arch = CudaArch;

}  // namespace Irida::Impl
