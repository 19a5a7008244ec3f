#pragma once

// Pieces of error messages.

#include <cstddef>
#include <cstdint>
#include <span>
#include <sstream>
#include <string>

namespace Irida::Impl {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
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
  std::ostringstream out;
  out.precision(4);
  out << value << ' ' << unit;
  return out.str();
}

/// As in "(3, 4)".
template <class Integer>
std::string format_extents(std::span<const Integer> extents) {
  std::string result = "(";
  for (const Integer extent : extents) {
    result += (result.size() > 1 ? ", " : "") + std::to_string(extent);
  }
  return result + ")";
}

}  // namespace Irida::Impl
