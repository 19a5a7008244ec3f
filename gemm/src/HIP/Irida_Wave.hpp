#pragma once

// The instructions of a wave on gfx90a, gfx942 and gfx950 that PipelinedLoop uses.

#include <impl/Irida_ElementTypes.hpp>

namespace Irida::Impl {

struct Wave {
  template <class T, int Size>
  using Vector __attribute__((ext_vector_type(Size))) = T;

  /// A lane's part of 16 by 16 results.
  template <class Types>
  using Accumulators = Vector<typename Types::Accumulator, 4>;

#if defined(__gfx950__)
  static constexpr int halves = 8;
#else
  static constexpr int halves = 4;
#endif
  /// How many values of each operand a lane gives one instruction.
  template <class Types>
  static constexpr int operand_size = Types::is_mixed_precision ? halves : 1;

  template <class Types, class Operand>
  __device__ __forceinline__ static void mfma(const Operand& a, const Operand& b,
                                              Accumulators<Types>& sums) {
    using T = typename Types::Input;
#define IRIDA_IMPL_MFMA(name, ...)                                        \
  sums = __builtin_amdgcn_mfma_##name(__builtin_bit_cast(__VA_ARGS__, a), \
                                      __builtin_bit_cast(__VA_ARGS__, b), sums, 0, 0, 0)
    if constexpr (std::is_same_v<T, double>) {
      IRIDA_IMPL_MFMA(f64_16x16x4f64, double);
    } else if constexpr (std::is_same_v<T, float>) {
      IRIDA_IMPL_MFMA(f32_16x16x4f32, float);
#if defined(__gfx950__)
    } else if constexpr (std::is_same_v<T, Half>) {
      IRIDA_IMPL_MFMA(f32_16x16x32_f16, Vector<_Float16, 8>);
    } else if constexpr (std::is_same_v<T, BFloat>) {
      IRIDA_IMPL_MFMA(f32_16x16x32_bf16, Vector<__bf16, 8>);
#else
    } else if constexpr (std::is_same_v<T, Half>) {
      IRIDA_IMPL_MFMA(f32_16x16x16f16, Vector<_Float16, 4>);
    } else if constexpr (std::is_same_v<T, BFloat>) {
      IRIDA_IMPL_MFMA(f32_16x16x16bf16_1k, Vector<short, 4>);
#endif
    } else {
      static_assert(std::is_void_v<T>, "this element type needs an instruction");
    }
#undef IRIDA_IMPL_MFMA
  }

  /// Puts a value that all lanes have in a scalar register, so that the wave branches as one.
  __device__ __forceinline__ static int uniform(int value) {
    return __builtin_amdgcn_readfirstlane(value);
  }

  /// It waits for no memory access, but the compiler moves nothing across it.
  __device__ __forceinline__ static void barrier() {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    __builtin_amdgcn_sched_barrier(0);
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_sched_barrier(0);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
  }

  __device__ __forceinline__ static void wait_for_lds() {
    constexpr int lds_count_zero = 0xC07F;  // the other counts are left at their largest
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    __builtin_amdgcn_s_waitcnt(lds_count_zero);
  }

  template <int Priority>
  __device__ __forceinline__ static void set_priority() {
    __builtin_amdgcn_s_setprio(Priority);
  }
};

}  // namespace Irida::Impl
