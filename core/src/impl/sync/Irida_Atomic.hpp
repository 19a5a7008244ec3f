#pragma once

// Atomics on any type of 4 or 8 bytes, built on the back end's atomics on integers. Kokkos's own
// are relaxed, stop at the device, and for some types and builds do not reach other processes at
// all.

#include <impl/backend/Irida_Backend.hpp>

#include <Kokkos_Core.hpp>

#include <cstdint>
#include <type_traits>

namespace Irida::Impl {

template <class T>
inline constexpr bool is_word_sized = sizeof(T) == 4 || sizeof(T) == 8;

template <class T>
concept AtomicValue =
    std::is_trivially_copyable_v<T> && is_word_sized<T> && alignof(T) == sizeof(T);

template <class T>
concept AtomicInteger = AtomicValue<T> && std::is_integral_v<T>;

template <class T>
concept AtomicNumber = AtomicValue<T> && std::is_arithmetic_v<T>;

/// The unsigned integer that holds the bits of a T.
template <class T>
using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <AtomicValue T>
KOKKOS_FORCEINLINE_FUNCTION T atomic_load(const T* at, MemoryOrder order, MemoryScope scope) {
  return Kokkos::bit_cast<T>(Arch::load(reinterpret_cast<const Word<T>*>(at), order, scope));
}

template <AtomicValue T>
KOKKOS_FORCEINLINE_FUNCTION void atomic_store(T* at, T value, MemoryOrder order,
                                              MemoryScope scope) {
  Arch::store(reinterpret_cast<Word<T>*>(at), Kokkos::bit_cast<Word<T>>(value), order, scope);
}

/// Compares bits, and returns the value found.
template <AtomicValue T>
KOKKOS_FORCEINLINE_FUNCTION T atomic_compare_exchange(T* at, T expected, T desired,
                                                      MemoryOrder order, MemoryScope scope) {
  return Kokkos::bit_cast<T>(
      Arch::compare_exchange(reinterpret_cast<Word<T>*>(at), Kokkos::bit_cast<Word<T>>(expected),
                             Kokkos::bit_cast<Word<T>>(desired), order, scope));
}

/// Replaces the value with update(value), and returns the old one. Comparing bits keeps a NaN from
/// looping for ever.
template <AtomicValue T, class Update>
KOKKOS_FORCEINLINE_FUNCTION T atomic_update(T* at, const Update& update, MemoryOrder order,
                                            MemoryScope scope) {
  auto* word = reinterpret_cast<Word<T>*>(at);
  Word<T> found = Arch::load(word, MemoryOrder::Relaxed, scope);
  Word<T> expected;
  do {
    expected = found;
    const T next = update(Kokkos::bit_cast<T>(expected));
    found = Arch::compare_exchange(word, expected, Kokkos::bit_cast<Word<T>>(next), order, scope);
  } while (found != expected);
  return Kokkos::bit_cast<T>(found);
}

/// Under -ffast-math, a comparison may give either answer for a NaN.
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
inline constexpr bool assumes_finite_math = true;
#else
inline constexpr bool assumes_finite_math = false;
#endif

template <class T>
KOKKOS_FORCEINLINE_FUNCTION bool is_nan([[maybe_unused]] const T& value) {
  if constexpr (std::is_floating_point_v<T> && assumes_finite_math) {
    // With the sign shifted out, the bits of a NaN are larger than those of infinity.
    if constexpr (std::is_same_v<T, float>) {
      return Kokkos::bit_cast<std::uint32_t>(value) << 1 > 0xFFU << 24;
    } else {
      return Kokkos::bit_cast<std::uint64_t>(static_cast<double>(value)) << 1 > 0x7FFULL << 53;
    }
  } else if constexpr (std::is_floating_point_v<T>) {
    return value != value;  // NOLINT(misc-redundant-expression)
  } else {
    return false;
  }
}

/// minimum() and maximum() return a NaN if either argument is one.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T minimum(const T& a, const T& b) {
  if (assumes_finite_math && (is_nan(a) || is_nan(b))) return is_nan(b) ? b : a;
  return (b < a || is_nan(b)) ? b : a;
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T maximum(const T& a, const T& b) {
  if (assumes_finite_math && (is_nan(a) || is_nan(b))) return is_nan(b) ? b : a;
  return (a < b || is_nan(b)) ? b : a;
}

/// The value that the operation leaves in memory.
template <AtomicOp Op, class T>
KOKKOS_FORCEINLINE_FUNCTION T apply(T old, T value) {
  if constexpr (Op == AtomicOp::Add) {
    return old + value;
  } else if constexpr (Op == AtomicOp::And) {
    return old & value;
  } else if constexpr (Op == AtomicOp::Or) {
    return old | value;
  } else if constexpr (Op == AtomicOp::Xor) {
    return old ^ value;
  } else if constexpr (Op == AtomicOp::Min) {
    return minimum(old, value);
  } else if constexpr (Op == AtomicOp::Max) {
    return maximum(old, value);
  } else {
    static_assert(Op == AtomicOp::Exchange);
    return value;
  }
}

/// Returns the old value. Uses the processor's own instruction where there is one that is exact,
/// and otherwise a compare-and-swap loop.
template <AtomicOp Op, AtomicValue T>
KOKKOS_FORCEINLINE_FUNCTION T atomic_fetch(T* at, T value, MemoryOrder order, MemoryScope scope) {
  if constexpr (Op == AtomicOp::Exchange && !std::is_integral_v<T>) {
    return Kokkos::bit_cast<T>(Arch::fetch<Op>(reinterpret_cast<Word<T>*>(at),
                                               Kokkos::bit_cast<Word<T>>(value), order, scope));
  } else {
    if constexpr (Arch::has_fetch<Op, T>) {
      const bool is_exact = !std::is_same_v<T, float> ||
                            Kokkos::abs(static_cast<float>(value)) >= Arch::min_float_operand;
      if (is_exact) return Arch::fetch<Op>(at, value, order, scope);
    }
    return Impl::atomic_update(
        at, [=](T old) { return Impl::apply<Op>(old, value); }, order, scope);
  }
}

}  // namespace Irida::Impl
