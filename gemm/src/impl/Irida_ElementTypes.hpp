#pragma once

// The element types that a GEMM takes. A kernel is compiled for the type of A and B, and learns
// that of C at run time.

#include <Irida_Fp8.hpp>

#include <Kokkos_Core.hpp>

#include <cstddef>
#include <tuple>
#include <type_traits>

namespace Irida::Impl {

/// Identifies an element type, and its row of element_table, at run time.
enum class Precision { Half, BFloat, Float, Double, ComplexFloat, ComplexDouble, E4M3, E5M2 };

// Where Kokkos has no 16-bit type of its own, half_t and bhalf_t are other names for float.
#if KOKKOS_HALF_T_IS_FLOAT && defined(__FLT16_MAX__)
using Half = _Float16;
#else
using Half = Kokkos::Experimental::half_t;
#endif
using BFloat = Kokkos::Experimental::bhalf_t;
using ComplexFloat = Kokkos::complex<float>;
using ComplexDouble = Kokkos::complex<double>;

template <class T>
inline constexpr bool is_complex =
    std::is_same_v<T, ComplexFloat> || std::is_same_v<T, ComplexDouble>;
/// The type of a complex number's parts, or float or double itself.
template <class Number>
using RealOf = decltype(Kokkos::abs(Number()));
template <class T>
inline constexpr bool is_fp8 = std::is_same_v<T, fp8_e4m3> || std::is_same_v<T, fp8_e5m2>;

template <class... T>
struct TypeList {};

/// A row of element_table. Main loops take its type as their template argument `Types`.
template <class In, class Sum, class... Out>
struct ElementTraits {
  using Input = In;                  ///< of A and B
  using Accumulator = Sum;           ///< in which products are summed, and the epilogue computes
  using Outputs = TypeList<Out...>;  ///< what C may have; the last is the Accumulator
  static constexpr bool is_mixed_precision = !std::is_same_v<In, Sum>;
  template <class T>
  static constexpr bool has_output = (std::is_same_v<T, Out> || ...);

  Precision precision;
  const char* name;
  bool is_available = true;  ///< false if this build's type is only another name for float
};

// clang-format off
inline constexpr std::tuple element_table{
    //            input          accumulator    outputs
    ElementTraits<Half,          float,         Half, float>        {Precision::Half,          "half",     !std::is_same_v<Half, float>},
    ElementTraits<BFloat,        float,         BFloat, float>      {Precision::BFloat,        "bfloat16", !std::is_same_v<BFloat, float>},
    ElementTraits<float,         float,         float>              {Precision::Float,         "float"},
    ElementTraits<double,        double,        double>             {Precision::Double,        "double"},
    ElementTraits<ComplexFloat,  ComplexFloat,  ComplexFloat>       {Precision::ComplexFloat,  "complex_float"},
    ElementTraits<ComplexDouble, ComplexDouble, ComplexDouble>      {Precision::ComplexDouble, "complex_double"},
    ElementTraits<fp8_e4m3,      float,         Half, BFloat, float>{Precision::E4M3,          "fp8_e4m3"},
    ElementTraits<fp8_e5m2,      float,         Half, BFloat, float>{Precision::E5M2,          "fp8_e5m2"}};
// clang-format on

/// Calls visit(row) for each row.
template <class Visit>
void for_each_element_type(const Visit& visit) {
  std::apply([&](auto... rows) { (visit(rows), ...); }, element_table);
}

/// Returns visit(row) for the row of `precision`.
template <class Result, class Visit>
Result visit_precision(Precision precision, const Visit& visit) {
  Result result{};
  for_each_element_type([&](auto row) {
    if (row.precision == precision) result = visit(row);
  });
  return result;
}

/// The same for a GPU's kernels, of which there are none for complex or unavailable types.
template <class Result, class Visit>
Result visit_real_precision(Precision precision, const Visit& visit) {
  return visit_precision<Result>(precision, [&]<class Types>(Types row) {
    using T = typename Types::Input;
    if constexpr (is_complex<T>) {
      return Result{};
    } else if constexpr (std::is_same_v<T, float>) {
      return visit(std::get<static_cast<std::size_t>(Precision::Float)>(element_table));
    } else {
      return visit(row);
    }
  });
}

/// The available row for operands of this type, or nullptr if there is none.
template <class In, std::size_t Index = 0>
constexpr auto element_traits() {
  if constexpr (Index == std::tuple_size_v<decltype(element_table)>) {
    return nullptr;
  } else {
    constexpr auto row = std::get<Index>(element_table);
    if constexpr (row.is_available && std::is_same_v<typename decltype(row)::Input, In>) {
      return row;
    } else {
      return element_traits<In, Index + 1>();
    }
  }
}

template <class In>
using TypesOf = decltype(element_traits<In>());

template <class In>
concept GemmElement = !std::is_null_pointer_v<TypesOf<In>>;

template <class T>
inline constexpr Precision precision_of = element_traits<T>().precision;

/// The type of a complex number's parts, and any other type itself.
KOKKOS_FORCEINLINE_FUNCTION constexpr Precision real_part_of(Precision precision) {
  if (precision == Precision::ComplexFloat) return Precision::Float;
  return precision == Precision::ComplexDouble ? Precision::Double : precision;
}

constexpr bool has_imaginary_part(Precision precision) {
  return real_part_of(precision) != precision;
}

/// Calls visit(std::type_identity<T>()) for the T of the list that is real_part_of(precision), or
/// else for the last.
template <class First, class... Rest, class Visit>
KOKKOS_FORCEINLINE_FUNCTION void with_real_type(TypeList<First, Rest...>,
                                                [[maybe_unused]] Precision precision,
                                                const Visit& visit) {
  if constexpr (sizeof...(Rest) == 0) {
    visit(std::type_identity<First>());
  } else if constexpr ((std::is_same_v<First, Rest> || ...)) {
    with_real_type(TypeList<Rest...>(), precision, visit);
  } else if (real_part_of(precision) == precision_of<First>) {
    visit(std::type_identity<First>());
  } else {
    with_real_type(TypeList<Rest...>(), precision, visit);
  }
}

inline Precision accumulator_of(Precision precision) {
  return visit_precision<Precision>(
      precision, []<class Types>(Types) { return precision_of<typename Types::Accumulator>; });
}

inline const char* name_of(Precision precision) {
  return visit_precision<const char*>(precision, [](auto row) { return row.name; });
}

inline int bytes_of(Precision precision) {
  return visit_precision<int>(
      precision, []<class Types>(Types) { return int{sizeof(typename Types::Input)}; });
}

}  // namespace Irida::Impl
