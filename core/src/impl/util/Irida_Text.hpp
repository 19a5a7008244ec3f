#pragma once

// Pieces of error messages. None depends on the locale.

#include <array>
#include <charconv>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace Irida::Impl {

/// `digits` are the significant ones of a real number.
template <class Number>
void append_number(std::string& words, Number number, [[maybe_unused]] int digits = 6) {
  std::array<char, 32> room{};
  char* const end = room.data() + room.size();
  if constexpr (std::is_floating_point_v<Number>) {
    words.append(room.data(),
                 std::to_chars(room.data(), end, number, std::chars_format::general, digits).ptr);
  } else {
    words.append(room.data(), std::to_chars(room.data(), end, number).ptr);
  }
}

/// Takes text, a number, or extents, which it writes as in "(3, 4)".
template <class Part>
void append_part(std::string& words, const Part& part) {
  if constexpr (std::is_same_v<Part, char> || std::is_convertible_v<Part, std::string_view>) {
    words += part;
  } else if constexpr (std::is_arithmetic_v<Part>) {
    append_number(words, part);
  } else {
    words += '(';
    for (std::size_t d = 0; d < part.size(); ++d) {
      if (d > 0) words += ", ";
      append_number(words, part[d]);
    }
    words += ')';
  }
}

/// Allocates nothing while `words` has room.
template <class... Parts>
void append(std::string& words, const Parts&... parts) {
  (append_part(words, parts), ...);
}

template <class... Parts>
std::string text(const Parts&... parts) {
  std::string words;
  append(words, parts...);
  return words;
}

/// As in "512 B" and "1.5 GiB".
inline std::string format_bytes(std::size_t bytes) {
  auto value = static_cast<double>(bytes);
  const char* unit = "B";
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}) {
    if (value < 1024) break;
    value /= 1024;
    unit = larger;
  }
  std::string words;
  append_number(words, value, 4);
  append(words, ' ', unit);
  return words;
}

/// The name of an enumerator, from those of all.
template <class Enum, std::size_t Count>
const char* name_among(const std::array<const char*, Count>& names, Enum value) {
  const auto index = static_cast<std::size_t>(value);
  return index < Count ? names[index] : "unknown";
}

}  // namespace Irida::Impl
