#pragma once

// Names and hashes with which ranks check that they are making the same call.

#include <Kokkos_Macros.hpp>

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace Irida::Impl {

/// Mixes integers and enumerators into `hash`, one after the other. For one `hash`, two different
/// values never give the same result.
template <class... Values>
KOKKOS_FORCEINLINE_FUNCTION constexpr std::uint64_t hash_combine(std::uint64_t hash,
                                                                 Values... values) {
  ((hash = (hash ^ static_cast<std::uint64_t>(values)) * 0x9E3779B97F4A7C15ULL, hash ^= hash >> 29),
   ...);
  return hash;
}

constexpr std::uint64_t hash_of(std::string_view name) {
  std::uint64_t hash = name.size();
  for (const char c : name) hash = hash_combine(hash, static_cast<unsigned char>(c));
  return hash;
}

/// The name of T, as the compiler spells it.
template <class T>
constexpr std::string_view type_name() {
  if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    // Ranks that use long and long long hold the same values, so they must get the same name.
    return std::is_signed_v<T> ? "int64_t" : "uint64_t";
  } else {
    // This ends in "[T = name]" under clang, and has "[with T = name; ...]" under GCC.
    const std::string_view function = static_cast<const char*>(__PRETTY_FUNCTION__);
    const std::size_t first = function.find("T = ") + 4;
    const std::size_t semicolon = function.find(';', first);
    const std::size_t last = semicolon == std::string_view::npos ? function.size() - 1 : semicolon;
    return function.substr(first, last - first);
  }
}

template <class T>
inline constexpr std::string_view name_of_type = type_name<T>();

template <class T>
inline constexpr std::uint64_t type_hash = hash_combine(hash_of(type_name<T>()), sizeof(T));

}  // namespace Irida::Impl
