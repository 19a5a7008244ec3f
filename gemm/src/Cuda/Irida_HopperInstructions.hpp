#pragma once

// The instructions of sm_90a that the Hopper loop uses. Addresses in shared memory are 32-bit.

#include <impl/Irida_ElementTypes.hpp>

#include <cuda.h>

#include <cstdint>

namespace Irida::Impl::Hopper {

__device__ __forceinline__ void init_barrier(std::uint32_t barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

__device__ __forceinline__ void arrive(std::uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/// The phase then also waits for `bytes` from the TMA.
__device__ __forceinline__ void arrive_expecting(std::uint32_t barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

/// Waits for the end of a phase. It needs no time-out: only the team's own threads take part.
__device__ __forceinline__ void await_phase(std::uint32_t barrier, std::uint32_t parity) {
  asm volatile(
      "{ .reg .pred ended;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
      "@!ended bra again; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

/// Lets the TMA see what this thread has stored or acquired.
__device__ __forceinline__ void fence_for_tma() {
  asm volatile("fence.proxy.async;" ::: "memory");
}

__device__ __forceinline__ void copy_box(std::uint32_t to, const CUtensorMap& map, int inner,
                                         int outer, std::uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3}], [%4];" ::"r"(to),
      "l"(&map), "r"(inner), "r"(outer), "r"(barrier)
      : "memory");
}

/// Stores four matrices of 8 by 8 halves. Each thread gives the address of one of their 32 rows.
template <bool Transposed>
__device__ __forceinline__ void store_matrices(std::uint32_t row, const std::uint32_t (&pairs)[4]) {
#define IRIDA_IMPL_STMATRIX(how)                                          \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" how                        \
               ".shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),          \
               "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3]) \
               : "memory")
  if constexpr (Transposed) {
    IRIDA_IMPL_STMATRIX(".trans");
  } else {
    IRIDA_IMPL_STMATRIX("");
  }
#undef IRIDA_IMPL_STMATRIX
}

template <class T>
__device__ __forceinline__ std::uint32_t round_pair(float low, float high) {
  std::uint32_t pair = 0;
  if constexpr (std::is_same_v<T, Half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

/// Describes an operand in lines of 128 swizzled bytes. Groups of 8 lines are 1024 bytes apart, and
/// where lines run across K, those of the next 64 rows are `box_bytes` on.
__device__ __forceinline__ std::uint64_t matrix_descriptor(std::uint32_t address,
                                                           std::uint64_t box_bytes) {
  return (address & 0x3FFFF) >> 4 | box_bytes >> 4 << 16 | std::uint64_t{1024} >> 4 << 32 |
         std::uint64_t{1} << 62;
}

__device__ __forceinline__ void begin_products() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending>
__device__ __forceinline__ void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Keeps the compiler from moving uses of the accumulators across the asynchronous products.
template <int Count>
__device__ __forceinline__ void pin(float (&accumulators)[Count]) {
#pragma unroll
  for (float& sum : accumulators) asm volatile("" : "+f"(sum)::"memory");
}

// The lists of registers that wgmma takes.
// clang-format off
#define IRIDA_IMPL_NAMES8(t) "%" #t "0, %" #t "1, %" #t "2, %" #t "3, %" #t "4, %" #t "5, %" #t "6, %" #t "7"
#define IRIDA_IMPL_NAMES(t) IRIDA_IMPL_NAMES8(t) ", %" #t "8, %" #t "9, "
#define IRIDA_IMPL_SUMS4(n) "+f"(accumulators[n]), "+f"(accumulators[(n) + 1]), "+f"(accumulators[(n) + 2]), "+f"(accumulators[(n) + 3])
#define IRIDA_IMPL_SUMS16(n) \
  IRIDA_IMPL_SUMS4(n), IRIDA_IMPL_SUMS4((n) + 4), IRIDA_IMPL_SUMS4((n) + 8), IRIDA_IMPL_SUMS4((n) + 12)
#define IRIDA_IMPL_SUMS64(n) \
  IRIDA_IMPL_SUMS16(n), IRIDA_IMPL_SUMS16((n) + 16), IRIDA_IMPL_SUMS16((n) + 32), IRIDA_IMPL_SUMS16((n) + 48)
// clang-format on

/// Four warps start to add the product of 64 by 16 and 16 by 256 elements to their accumulators.
template <class T, bool AAcrossK, bool BAcrossK>
__device__ __forceinline__ void start_product(float (&accumulators)[128], std::uint64_t a,
                                              std::uint64_t b) {
  // clang-format off
#define IRIDA_IMPL_WGMMA(type)                                                               \
  asm volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32." type "." type " {"             \
               IRIDA_IMPL_NAMES() IRIDA_IMPL_NAMES(1) IRIDA_IMPL_NAMES(2) IRIDA_IMPL_NAMES(3)  \
               IRIDA_IMPL_NAMES(4) IRIDA_IMPL_NAMES(5) IRIDA_IMPL_NAMES(6) IRIDA_IMPL_NAMES(7) \
               IRIDA_IMPL_NAMES(8) IRIDA_IMPL_NAMES(9) IRIDA_IMPL_NAMES(10)                  \
               IRIDA_IMPL_NAMES(11) IRIDA_IMPL_NAMES8(12) "}, %128, %129, 1, 1, 1, %130, %131;" \
               : IRIDA_IMPL_SUMS64(0), IRIDA_IMPL_SUMS64(64)                                 \
               : "l"(a), "l"(b), "n"(int{AAcrossK}), "n"(int{BAcrossK}))
  // clang-format on
  if constexpr (std::is_same_v<T, Half>) {
    IRIDA_IMPL_WGMMA("f16");
  } else {
    IRIDA_IMPL_WGMMA("bf16");
  }
#undef IRIDA_IMPL_WGMMA
}

/// The same for 64 by 32 and 32 by 128 FP8 elements. Unless it Adds, it overwrites.
template <class T, bool Adds>
__device__ __forceinline__ void start_fp8_product(float (&accumulators)[64], std::uint64_t a,
                                                  std::uint64_t b) {
  // clang-format off
#define IRIDA_IMPL_WGMMA(type)                                                               \
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k32.f32." type "." type " {"             \
               IRIDA_IMPL_NAMES() IRIDA_IMPL_NAMES(1) IRIDA_IMPL_NAMES(2) IRIDA_IMPL_NAMES(3)  \
               IRIDA_IMPL_NAMES(4) IRIDA_IMPL_NAMES(5) "%60, %61, %62, %63}, %64, %65, %66, 1, 1;" \
               : IRIDA_IMPL_SUMS64(0)                                                        \
               : "l"(a), "l"(b), "n"(int{Adds}))
  // clang-format on
  if constexpr (std::is_same_v<T, fp8_e4m3>) {
    IRIDA_IMPL_WGMMA("e4m3");
  } else {
    IRIDA_IMPL_WGMMA("e5m2");
  }
#undef IRIDA_IMPL_WGMMA
}

#undef IRIDA_IMPL_SUMS64
#undef IRIDA_IMPL_SUMS16
#undef IRIDA_IMPL_SUMS4
#undef IRIDA_IMPL_NAMES
#undef IRIDA_IMPL_NAMES8

}  // namespace Irida::Impl::Hopper
