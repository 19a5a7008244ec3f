#pragma once

// The element types for which the library holds matrix kernels.

#include <Kokkos_Core.hpp>

#include <type_traits>

namespace Irida::Impl {

enum class Precision { Half, BFloat, Float, Double };

// Where Kokkos has no 16-bit type of its own, it calls float by that name.
#if KOKKOS_HALF_T_IS_FLOAT && defined(__FLT16_MAX__)
using Half = _Float16;
#else
using Half = Kokkos::Experimental::half_t;
#endif
using BFloat = Kokkos::Experimental::bhalf_t;

template <class T>
concept GemmElement = std::is_same_v<T, float> || std::is_same_v<T, double> ||
                      std::is_same_v<T, Half> || std::is_same_v<T, BFloat>;

template <GemmElement T>
inline constexpr Precision precision_of = std::is_same_v<T, double>  ? Precision::Double
                                          : std::is_same_v<T, float> ? Precision::Float
                                          : std::is_same_v<T, Half>  ? Precision::Half
                                                                     : Precision::BFloat;

/// Returns visit(std::type_identity<T>()) for the type that `precision` stands for.
template <class Visit>
auto visit_precision(Precision precision, const Visit& visit) {
  if (precision == Precision::Half) return visit(std::type_identity<Half>());
  if (precision == Precision::BFloat) return visit(std::type_identity<BFloat>());
  if (precision == Precision::Float) return visit(std::type_identity<float>());
  return visit(std::type_identity<double>());
}

/// The type in which products are summed.
template <class T>
using SumOf = std::conditional_t<sizeof(T) == 8, double, float>;

}  // namespace Irida::Impl
