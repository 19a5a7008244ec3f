#pragma once

// The vocabulary that the back ends' atomics share.

#include <Irida_MemoryOrder.hpp>

#include <Kokkos_Macros.hpp>

namespace Irida::Impl {

enum class AtomicOp { Add, And, Or, Xor, Min, Max, Exchange };

/// The part of `order` that applies to a load: all but its release.
KOKKOS_FORCEINLINE_FUNCTION constexpr MemoryOrder load_half(MemoryOrder order) {
  if (order == MemoryOrder::Release) return MemoryOrder::Relaxed;
  return order == MemoryOrder::AcqRel ? MemoryOrder::Acquire : order;
}

/// The part of `order` that applies to a store: all but its acquire.
KOKKOS_FORCEINLINE_FUNCTION constexpr MemoryOrder store_half(MemoryOrder order) {
  if (order == MemoryOrder::Acquire) return MemoryOrder::Relaxed;
  return order == MemoryOrder::AcqRel ? MemoryOrder::Release : order;
}

/// The order as the compilers' atomic built-ins take it.
KOKKOS_FORCEINLINE_FUNCTION constexpr int builtin_order(MemoryOrder order) {
  switch (order) {
    case MemoryOrder::Relaxed:
      return __ATOMIC_RELAXED;
    case MemoryOrder::Acquire:
      return __ATOMIC_ACQUIRE;
    case MemoryOrder::Release:
      return __ATOMIC_RELEASE;
    case MemoryOrder::AcqRel:
      return __ATOMIC_ACQ_REL;
    case MemoryOrder::SeqCst:
      break;
  }
  return __ATOMIC_SEQ_CST;
}

}  // namespace Irida::Impl
