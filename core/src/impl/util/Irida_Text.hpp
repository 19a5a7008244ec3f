#pragma once

// Pieces of error messages and of the trace file. None depends on the locale.

#include <Irida_Error.hpp>

#include <array>
#include <charconv>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>

namespace Irida::Impl {

/// A floating-point number is written with `digits` significant digits.
template <class Number>
void append_number(std::string& message, Number number, [[maybe_unused]] int digits = 6) {
  std::array<char, 32> buffer{};
  char* const end = buffer.data() + buffer.size();
  if constexpr (std::is_floating_point_v<Number>) {
    message.append(
        buffer.data(),
        std::to_chars(buffer.data(), end, number, std::chars_format::general, digits).ptr);
  } else {
    message.append(buffer.data(), std::to_chars(buffer.data(), end, number).ptr);
  }
}

/// Appends text, a number, or a list of extents, which it writes as in "(3, 4)".
template <class Part>
void append_part(std::string& message, const Part& part) {
  if constexpr (std::is_same_v<Part, char> || std::is_convertible_v<Part, std::string_view>) {
    message += part;
  } else if constexpr (std::is_arithmetic_v<Part>) {
    append_number(message, part);
  } else {
    message += '(';
    for (std::size_t d = 0; d < part.size(); ++d) {
      if (d > 0) message += ", ";
      append_number(message, part[d]);
    }
    message += ')';
  }
}

/// Appends all `parts`. Allocates nothing while `message` has room.
template <class... Parts>
void append(std::string& message, const Parts&... parts) {
  (append_part(message, parts), ...);
}

/// Joins all `parts` into a new string.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string message;
  append(message, parts...);
  return message;
}

/// Throws InvalidArgument, with `parts` joined as its message.
template <class... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  throw InvalidArgument(text(parts...));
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
  std::string message;
  append_number(message, value, 4);
  append(message, ' ', unit);
  return message;
}

/// `value` as a JSON string, in quotes and escaped. A byte that is not valid UTF-8, as in a Latin-1
/// path, becomes the Unicode character with that number.
std::string json_string(std::string_view value);

}  // namespace Irida::Impl
