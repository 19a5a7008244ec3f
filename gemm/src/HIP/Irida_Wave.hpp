#pragma once

// The instructions that PipelinedLoop uses, on gfx90a, gfx942, gfx950 and gfx1250.

#include <HIP/Irida_Targets.hpp>
#include <impl/Irida_ElementTypes.hpp>

namespace Irida::Impl {

// The compiler's pass for the host sees only Kokkos's macros. It needs only the sizes of a team and
// of a tile, which are the same for the last three.
#if defined(KOKKOS_ARCH_AMD_GFX1250)
using CompiledTarget = Gfx1250;
#elif defined(__gfx950__)
using CompiledTarget = Gfx950;
#elif defined(__gfx942__)
using CompiledTarget = Gfx942;
#else
using CompiledTarget = Gfx90a;
#endif

template <class T, int Size>
using LaneVector __attribute__((ext_vector_type(Size))) = T;

/// LLVM's intrinsic by its name, since clang has had a built-in for it only from version 19.
__device__ LaneVector<int, 4> raw_buffer_load(
    LaneVector<int, 4> descriptor, std::uint32_t lane_offset, std::uint32_t wave_offset,
    int cache_policy) __asm("llvm.amdgcn.raw.buffer.load.v4i32");

class Wave : public CompiledTarget {
 public:
  /// A lane's part of 16 by 16 results.
  template <class Sum>
  using Results = LaneVector<Sum, 256 / lanes>;

  /// One matrix instruction. On gfx942 it reads FP8 as the FNUZ formats.
  template <class T, class Operand, class Sums>
  __device__ __forceinline__ static void multiply_add(const Operand& a, const Operand& b,
                                                      Sums& sums) {
    constexpr bool is_bfloat = sizeof(T) == 2 && !std::is_same_v<T, Half>;
    [[maybe_unused]] constexpr bool is_e4m3 = std::is_same_v<T, fp8_e4m3>;
#if defined(__gfx1250__)
#define IRIDA_IMPL_WMMA(name, ...)                                                       \
  sums =                                                                                 \
      __builtin_amdgcn_wmma_f32_##name(false, __builtin_bit_cast(__VA_ARGS__, a), false, \
                                       __builtin_bit_cast(__VA_ARGS__, b), 0, sums, false, false)
#define IRIDA_IMPL_WMMA_FP8(name)                                                             \
  sums = __builtin_amdgcn_wmma_f32_##name(__builtin_bit_cast(LaneVector<int, 8>, a),          \
                                          __builtin_bit_cast(LaneVector<int, 8>, b), 0, sums, \
                                          false, false)
    if constexpr (std::is_same_v<T, float>) {
      IRIDA_IMPL_WMMA(16x16x4_f32, LaneVector<float, 2>);
    } else if constexpr (is_bfloat) {
      IRIDA_IMPL_WMMA(16x16x32_bf16, LaneVector<__bf16, 16>);
    } else if constexpr (std::is_same_v<T, Half>) {
      IRIDA_IMPL_WMMA(16x16x32_f16, LaneVector<_Float16, 16>);
    } else if constexpr (is_e4m3) {
      IRIDA_IMPL_WMMA_FP8(16x16x64_fp8_fp8);
    } else {
      static_assert(std::is_same_v<T, fp8_e5m2>, "this element type needs an instruction");
      IRIDA_IMPL_WMMA_FP8(16x16x64_bf8_bf8);
    }
#undef IRIDA_IMPL_WMMA
#undef IRIDA_IMPL_WMMA_FP8
#else
#define IRIDA_IMPL_MFMA(name, ...)                                        \
  sums = __builtin_amdgcn_mfma_##name(__builtin_bit_cast(__VA_ARGS__, a), \
                                      __builtin_bit_cast(__VA_ARGS__, b), sums, 0, 0, 0)
    if constexpr (std::is_same_v<T, double>) {
      IRIDA_IMPL_MFMA(f64_16x16x4f64, double);
    } else if constexpr (std::is_same_v<T, float>) {
      IRIDA_IMPL_MFMA(f32_16x16x4f32, float);
#if defined(__gfx950__)
    } else if constexpr (is_bfloat) {
      IRIDA_IMPL_MFMA(f32_16x16x32_bf16, LaneVector<__bf16, 8>);
    } else if constexpr (std::is_same_v<T, Half>) {
      IRIDA_IMPL_MFMA(f32_16x16x32_f16, LaneVector<_Float16, 8>);
    } else if constexpr (is_fp8<T>) {
      // Scales that are the literal 0 select the form of the instruction that has none.
      constexpr int format = is_e4m3 ? 0 : 1;
      sums = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
          __builtin_bit_cast(LaneVector<int, 8>, a), __builtin_bit_cast(LaneVector<int, 8>, b),
          sums, format, format, 0, 0, 0, 0);
#else
    } else if constexpr (is_bfloat) {
      IRIDA_IMPL_MFMA(f32_16x16x16bf16_1k, LaneVector<short, 4>);
    } else if constexpr (std::is_same_v<T, Half>) {
      IRIDA_IMPL_MFMA(f32_16x16x16f16, LaneVector<_Float16, 4>);
    } else if constexpr (is_e4m3) {
      IRIDA_IMPL_MFMA(f32_16x16x32_fp8_fp8, long);
    } else if constexpr (std::is_same_v<T, fp8_e5m2>) {
      IRIDA_IMPL_MFMA(f32_16x16x32_bf8_bf8, long);
#endif
    } else {
      static_assert(std::is_void_v<T>, "this element type needs an instruction");
    }
#undef IRIDA_IMPL_MFMA
#endif
  }

  /// Two fp16 values as bfloat16, without rounding.
  __device__ __forceinline__ static std::uint32_t halves_to_bfloats(std::uint32_t pair) {
    const auto halves = __builtin_bit_cast(LaneVector<_Float16, 2>, pair);
    return upper_halves(__builtin_bit_cast(std::uint32_t, static_cast<float>(halves[0])),
                        __builtin_bit_cast(std::uint32_t, static_cast<float>(halves[1])));
  }

  __device__ __forceinline__ static std::uint32_t lower_halves(std::uint32_t first,
                                                               std::uint32_t second) {
    return __builtin_amdgcn_perm(second, first, 0x05040100);
  }

  __device__ __forceinline__ static std::uint32_t upper_halves(std::uint32_t first,
                                                               std::uint32_t second) {
    return __builtin_amdgcn_perm(second, first, 0x07060302);
  }

  __device__ __forceinline__ static Words<4> load(const BufferAddress& from) {
    return __builtin_bit_cast(
        Words<4>, raw_buffer_load(descriptor_of(from.base), from.lane_offset, from.wave_offset, 0));
  }

  __device__ __forceinline__ static Words<4> load(const GlobalAddress& from) {
    const LaneVector<int, 4> words = *pointer_to(from);
    return __builtin_bit_cast(Words<4>, words);
  }

  /// Stores up to 16 bytes with an instruction. The GPU needs no more than an element's alignment.
  template <class T, class Run>
  __device__ __forceinline__ static void store(T* to, const Run& run) {
    using Bits = LaneVector<int, sizeof(Run) / 4>;
    using Unaligned __attribute__((may_alias, aligned(sizeof(T)))) = Bits;
    *reinterpret_cast<Unaligned*>(to) = __builtin_bit_cast(Bits, run);
  }

#if defined(__gfx950__)
  // Lane i's bytes go to `to` + 16 i. These are in assembly because the compiler would wait for all
  // such loads before any read of the LDS. It does not look inside, so the s_nop covers the
  // hazard of scalar registers that have just been written.

  __device__ __forceinline__ static void load_to_lds(std::byte* to, const BufferAddress& from) {
    asm volatile("s_nop 4\n\tbuffer_load_dwordx4 %0, %1, %2 offen lds" ::"v"(from.lane_offset),
                 "s"(descriptor_of(from.base)), "s"(from.wave_offset), "{m0}"(lds_address_of(to))
                 : "memory");
  }

  __device__ __forceinline__ static void load_to_lds(std::byte* to, const GlobalAddress& from) {
    asm volatile("s_nop 0\n\tglobal_load_lds_dwordx4 %0, off" ::"v"(pointer_to(from)),
                 "{m0}"(lds_address_of(to))
                 : "memory");
  }

  /// Waits for all but the latest `Pending` of them.
  template <int Pending>
  __device__ __forceinline__ static void wait_for_loads_to_lds() {
    asm volatile("s_waitcnt vmcnt(%0)" ::"n"(Pending) : "memory");
  }
#endif

  template <int Count>
  __device__ __forceinline__ static Words<Count> read_lds(const std::byte* at) {
    using Aliasing __attribute__((may_alias)) = LaneVector<int, Count>;
    const LaneVector<int, Count> words = *reinterpret_cast<const Aliasing*>(at);
    return __builtin_bit_cast(Words<Count>, words);
  }

  __device__ __forceinline__ static void write_lds(std::byte* at, const Words<4>& words) {
    using Aliasing __attribute__((may_alias)) = LaneVector<int, 4>;
    *reinterpret_cast<Aliasing*>(at) = __builtin_bit_cast(LaneVector<int, 4>, words);
  }

  __device__ __forceinline__ static void wait_for_lds() {
    keep_order();
#if defined(__gfx1250__)
    asm volatile("s_wait_dscnt 0" ::: "memory");
#else
    constexpr int lds_count_zero = 0xC07F;  // the other counts are left at their largest
    __builtin_amdgcn_s_waitcnt(lds_count_zero);
#endif
  }

  // The two halves of a barrier, which wait for no memory access. Before gfx1250 a wave arrives
  // only when it waits.

  __device__ __forceinline__ static void signal_barrier() {
#if defined(__gfx1250__)
    keep_order();
    __builtin_amdgcn_s_barrier_signal(whole_team);
    keep_order();
#endif
  }

  __device__ __forceinline__ static void wait_at_barrier() {
    keep_order();
#if defined(__gfx1250__)
    __builtin_amdgcn_s_barrier_wait(whole_team);
#else
    __builtin_amdgcn_s_barrier();
#endif
    keep_order();
  }

  __device__ __forceinline__ static void barrier() {
    signal_barrier();
    wait_at_barrier();
  }

  /// Includes a barrier.
  __device__ __forceinline__ static bool all_in_team(bool condition) {
    return uniform(__syncthreads_and(condition ? 1 : 0)) != 0;
  }

  template <int Priority>
  __device__ __forceinline__ static void set_priority() {
    __builtin_amdgcn_s_setprio(Priority);
  }

  /// The compiler moves no instruction across this.
  __device__ __forceinline__ static void keep_order() {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    __builtin_amdgcn_sched_barrier(0);
  }

  /// Puts a value that all lanes have in a scalar register, so that the wave branches as one.
  __device__ __forceinline__ static int uniform(int value) {
    return __builtin_amdgcn_readfirstlane(value);
  }

  /// The same value, which the compiler can neither trace back nor compute ahead of a branch.
  template <class T>
  __device__ __forceinline__ static T opaque(T value) {
    asm volatile("" : "+v"(value));
    return value;
  }

 private:
  static constexpr int whole_team = -1;
  using GlobalPointer = const LaneVector<int, 4> __attribute__((address_space(1)))*;

  __device__ __forceinline__ static LaneVector<int, 4> descriptor_of(const void* base) {
    const auto address = reinterpret_cast<std::uintptr_t>(base);
    const int low = uniform(static_cast<int>(address));
    const int high = uniform(static_cast<int>(address >> 32));
#if defined(__gfx1250__)
    // The range follows an address of 57 bits, and its lowest 7 bits are zero.
    return {low, high, BufferAddress::range >> 7, 0};
#else
    constexpr int format_of_32_bits = 0x20000;
    return {low, high, static_cast<int>(BufferAddress::range), format_of_32_bits};
#endif
  }

  __device__ __forceinline__ static GlobalPointer pointer_to(const GlobalAddress& from) {
    static constexpr LaneVector<int, 4> zeros{};
    return (GlobalPointer)(from.is_inside ? from.at : &zeros);
  }

  __device__ __forceinline__ static int lds_address_of(std::byte* at) {
    using LdsPointer = std::byte __attribute__((address_space(3)))*;
    return uniform(static_cast<int>(reinterpret_cast<std::uintptr_t>((LdsPointer)at)));
  }
};

}  // namespace Irida::Impl
