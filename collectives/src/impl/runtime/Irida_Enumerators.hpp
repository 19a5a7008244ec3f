#pragma once

// Lists and labels that follow from a table of traits, so that an enumerator is named in one place.

#include <impl/util/Irida_Text.hpp>

#include <array>
#include <cstddef>
#include <string>

namespace Irida::Impl {

/// Enumerators may have any values from 0 to one less than this, in any order.
inline constexpr int enumerator_limit = 32;

/// All values for which `Exists` is true, as a std::array.
template <class Enum, bool (*Exists)(Enum)>
inline constexpr auto enumerators = [] {
  constexpr auto count = [] {
    std::size_t found = 0;
    for (int value = 0; value < enumerator_limit; ++value) found += Exists(Enum{value}) ? 1 : 0;
    return found;
  }();
  std::array<Enum, count> list{};
  auto next = list.begin();
  for (int value = 0; value < enumerator_limit; ++value) {
    if (Exists(Enum{value})) *next++ = Enum{value};
  }
  return list;
}();

/// The label of a kernel, as in "Irida::all_reduce::two_shot". For the variant Auto, that of the
/// function's profiling region, "Irida::all_reduce". The strings are made once and never move.
template <const auto& Functions, const auto& Variants, class Function, class Variant>
const std::string& label_for(Function function, Variant variant) {
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): host code, where this is thread-safe
  static const auto labels = [] {
    std::array<std::array<std::string, enumerator_limit>, enumerator_limit> table;
    for (const Function f : Functions) {
      for (const Variant v : Variants) {
        std::string& label = table[static_cast<std::size_t>(f)][static_cast<std::size_t>(v)];
        label = text("Irida::", to_string(f));
        if (v != Variant::Auto) append(label, "::", to_string(v));
      }
    }
    return table;
  }();
  return labels[static_cast<std::size_t>(function)][static_cast<std::size_t>(variant)];
}

}  // namespace Irida::Impl
