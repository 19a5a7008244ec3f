#pragma once

// The members of an Architecture that are the same in CUDA and in HIP.

#include <impl/backend/Irida_Concepts.hpp>

#define IRIDA_IMPL_PRAGMA(directive) _Pragma(#directive)

namespace Irida::Impl {

struct CommonGpuArch {
  static constexpr bool on_device = true;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION static int thread_index(const Member&) {
    return static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
  }

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION static int thread_count(const Member&) {
    return static_cast<int>(blockDim.y * blockDim.x);
  }

  KOKKOS_FORCEINLINE_FUNCTION static bool all_in_team(bool condition) {
    return __syncthreads_and(condition ? 1 : 0) != 0;
  }

  template <std::size_t Bytes>
  KOKKOS_FORCEINLINE_FUNCTION static std::byte* team_shared_memory(std::byte*) {
#ifdef __CUDACC_DEBUG__
    // With -G, nvcc counts the shared memory of all kernels in a file against each of them, which
    // would exceed its 48 KiB. So the large requests, of which a kernel makes one, share an array.
    return shared_array<(Bytes > (4 << 10) && Bytes < (40 << 10) ? 40 << 10 : Bytes)>();
#else
    return shared_array<Bytes>();
#endif
  }

  KOKKOS_FORCEINLINE_FUNCTION static void prefetch(const std::byte*, std::int64_t) {}

  KOKKOS_INLINE_FUNCTION static void refuse_remote(int, int) {
    Kokkos::abort("Irida::SymmetricView::remote: the rank is out of range or is not a peer");
  }

 private:
  template <std::size_t Bytes>
  KOKKOS_FORCEINLINE_FUNCTION static std::byte* shared_array() {
    // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): shared memory has no initializer
    __shared__ __align__(128) std::byte memory[Bytes];
    return memory;
  }
};

}  // namespace Irida::Impl
