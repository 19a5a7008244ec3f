#pragma once

// The built-in reductions. Any other functor with `T operator()(const T&, const T&) const` that
// is callable in kernels and on the host will do as well. Each built-in one returns its result
// for the two values that it is given, and neither throws nor blocks.

#include <impl/sync/Irida_Atomic.hpp>

#include <Kokkos_Core.hpp>

#include <type_traits>

namespace Irida {
namespace Impl {

/// Integers are added and multiplied without a sign, so that overflow wraps.
template <class T>
struct Wrapping {
  using type = const T&;
};

template <class T>
  requires(std::is_integral_v<T> && sizeof(T) <= 8)
struct Wrapping<T> {
  using type = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
};

/// Marks the operations that may be applied to floats in place of 16-bit numbers.
struct BuiltInOperation {};

}  // namespace Impl

struct Sum : Impl::BuiltInOperation {
  template <class T>
    requires requires(const T& a) { a + a; }
  KOKKOS_FORCEINLINE_FUNCTION T operator()(const T& a, const T& b) const noexcept(noexcept(a + b)) {
    using Wide = typename Impl::Wrapping<T>::type;
    return static_cast<T>(static_cast<Wide>(a) + static_cast<Wide>(b));
  }
};

struct Prod : Impl::BuiltInOperation {
  template <class T>
    requires requires(const T& a) { a * a; }
  KOKKOS_FORCEINLINE_FUNCTION T operator()(const T& a, const T& b) const noexcept(noexcept(a * b)) {
    if constexpr (std::is_class_v<T>) {
      return static_cast<T>(a * b);  // without a copy, which may be too large for the stack
    } else {
      using Wide = typename Impl::Wrapping<T>::type;
      const auto product = static_cast<Wide>(a) * static_cast<Wide>(b);
      return static_cast<T>(product);
    }
  }
};

/// A NaN on any rank gives a NaN, here and in Max.
struct Min : Impl::BuiltInOperation {
  template <class T>
    requires requires(const T& a, const T& b) { a < b; }
  KOKKOS_FORCEINLINE_FUNCTION T operator()(const T& a, const T& b) const noexcept(noexcept(a < b)) {
    return Impl::minimum(a, b);
  }
};

struct Max : Impl::BuiltInOperation {
  template <class T>
    requires requires(const T& a, const T& b) { a < b; }
  KOKKOS_FORCEINLINE_FUNCTION T operator()(const T& a, const T& b) const noexcept(noexcept(a < b)) {
    return Impl::maximum(a, b);
  }
};

struct BitAnd : Impl::BuiltInOperation {
  template <class T>
    requires requires(const T& a, const T& b) { a & b; }
  KOKKOS_FORCEINLINE_FUNCTION T operator()(const T& a, const T& b) const noexcept(noexcept(a & b)) {
    return static_cast<T>(a & b);
  }
};

struct BitOr : Impl::BuiltInOperation {
  template <class T>
    requires requires(const T& a, const T& b) { a | b; }
  KOKKOS_FORCEINLINE_FUNCTION T operator()(const T& a, const T& b) const noexcept(noexcept(a | b)) {
    return static_cast<T>(a | b);
  }
};

struct BitXor : Impl::BuiltInOperation {
  template <class T>
    requires requires(const T& a, const T& b) { a ^ b; }
  KOKKOS_FORCEINLINE_FUNCTION T operator()(const T& a, const T& b) const noexcept(noexcept(a ^ b)) {
    return static_cast<T>(a ^ b);
  }
};

/// Returns the second value. So a scatter leaves a ghost's value, and a reduction the last rank's.
struct Replace {
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T operator()(const T&, const T& b) const noexcept {
    return b;
  }
};

}  // namespace Irida
