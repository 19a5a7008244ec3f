#pragma once

// Enumerators by the names that to_string() gives them, for command lines.

#include <Irida_CollectiveConfig.hpp>
#include <Irida_Error.hpp>
#include <impl/runtime/Irida_Enumerators.hpp>

#include <array>
#include <cstddef>
#include <string>
#include <vector>

namespace Cli {

constexpr const char* to_string(Irida::Ownership ownership) {
  switch (ownership) {
    case Irida::Ownership::Block:
      return "block";
    case Irida::Ownership::Strided:
      return "strided";
  }
  return nullptr;
}

template <class Enum>
constexpr bool has_name(Enum value) {
  return to_string(value) != nullptr;
}

/// All enumerators, as a std::array. to_string() must be a constexpr switch without a default,
/// which the compiler keeps complete, and return nullptr for any other value.
template <class Enum>
inline constexpr auto all_named = Irida::Impl::enumerators<Enum, has_name<Enum>>;

inline constexpr auto all_ownerships = all_named<Irida::Ownership>;

template <class Enum, std::size_t Count>
std::vector<std::string> names_of(const std::array<Enum, Count>& list) {
  std::vector<std::string> names;
  names.reserve(Count);
  for (const Enum value : list) names.emplace_back(to_string(value));
  return names;
}

/// The enumerator in `list` that has this name. Throws Irida::InvalidArgument if there is none.
template <class Enum, std::size_t Count>
Enum named(const std::array<Enum, Count>& list, const std::string& name) {
  for (const Enum value : list) {
    if (name == to_string(value)) return value;
  }
  throw Irida::InvalidArgument("unknown name " + name);
}

}  // namespace Cli
