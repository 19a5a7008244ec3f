#pragma once

// The element types for which the library holds matrix kernels. A new one needs a row in
// element_table, and a main loop in each back end.

#include <Kokkos_Core.hpp>

#include <cstddef>
#include <tuple>
#include <type_traits>

namespace Irida::Impl {

/// Identifies a row of element_table at run time.
enum class Precision { Half, BFloat, Float, Double };

// Where Kokkos has no 16-bit type of its own, half_t and bhalf_t are other names for float.
#if KOKKOS_HALF_T_IS_FLOAT && defined(__FLT16_MAX__)
using Half = _Float16;
#else
using Half = Kokkos::Experimental::half_t;
#endif
using BFloat = Kokkos::Experimental::bhalf_t;

/// A row of element_table. Main loops take its type as their template argument `Types`.
template <class In, class Sum, class Out>
struct ElementTraits {
  using Input = In;         ///< of A and B
  using Accumulator = Sum;  ///< in which products are summed, and the epilogue computes
  using Output = Out;       ///< of C
  static constexpr bool is_mixed_precision = !std::is_same_v<In, Sum>;

  Precision precision;
  const char* name;
  bool is_available = true;  ///< false if this build's type is only another name for float
};

// clang-format off
inline constexpr std::tuple element_table{
    //            input   accumulator  output
    ElementTraits<Half,   float,       Half>  {Precision::Half,   "half",     !std::is_same_v<Half, float>},
    ElementTraits<BFloat, float,       BFloat>{Precision::BFloat, "bfloat16", !std::is_same_v<BFloat, float>},
    ElementTraits<float,  float,       float> {Precision::Float,  "float"},
    ElementTraits<double, double,      double>{Precision::Double, "double"}};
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

/// The available row for these types of the operands and of C, or nullptr if there is none.
template <class In, class Out = In, std::size_t Index = 0>
constexpr auto element_traits() {
  if constexpr (Index == std::tuple_size_v<decltype(element_table)>) {
    return nullptr;
  } else {
    constexpr auto row = std::get<Index>(element_table);
    if constexpr (row.is_available && std::is_same_v<typename decltype(row)::Input, In> &&
                  std::is_same_v<typename decltype(row)::Output, Out>) {
      return row;
    } else {
      return element_traits<In, Out, Index + 1>();
    }
  }
}

template <class In, class Out = In>
using TypesOf = decltype(element_traits<In, Out>());

template <class In, class Out = In>
concept GemmElements = !std::is_null_pointer_v<TypesOf<In, Out>>;

}  // namespace Irida::Impl
