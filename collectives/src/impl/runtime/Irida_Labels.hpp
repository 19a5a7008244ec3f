#pragma once

#include <impl/util/Irida_Text.hpp>

#include <array>
#include <cstddef>
#include <string>

namespace Irida::Impl {

/// The label of a function's region, as in "Irida::all_reduce", for the variant Auto; and else that
/// of its kernel, as in "Irida::all_reduce::two_shot". Both enumerations need a to_string().
template <auto LastFunction, auto LastVariant>
const std::string& label_for(decltype(LastFunction) function, decltype(LastVariant) variant) {
  using Row = std::array<std::string, static_cast<std::size_t>(LastVariant) + 1>;
  static const auto labels = [] {
    std::array<Row, static_cast<std::size_t>(LastFunction) + 1> table;
    for (std::size_t f = 0; f < table.size(); ++f) {
      Row& row = table[f];
      row[0] = text("Irida::", to_string(static_cast<decltype(LastFunction)>(f)));
      for (std::size_t v = 1; v < row.size(); ++v)
        row[v] = text(row[0], "::", to_string(static_cast<decltype(LastVariant)>(v)));
    }
    return table;
  }();
  return labels[static_cast<std::size_t>(function)][static_cast<std::size_t>(variant)];
}

}  // namespace Irida::Impl
