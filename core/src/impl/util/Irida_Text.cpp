#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>

namespace Irida::Impl {
namespace {

/// The length of the UTF-8 character that `rest` starts with, or 0 if it starts with none.
std::size_t character_length(std::string_view rest) {
  const auto byte = [&](std::size_t i) {
    return i < rest.size() ? static_cast<unsigned char>(rest[i]) : 0U;
  };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  // After four of the leading bytes, part of the second byte's range is not allowed.
  const bool is_overlong = (lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xF0 && byte(1) < 0x90);
  const bool is_surrogate = lead == 0xED && byte(1) > 0x9F;
  const bool is_beyond_unicode = lead == 0xF4 && byte(1) > 0x8F;
  if (is_overlong || is_surrogate || is_beyond_unicode) return 0;
  // The leading byte starts with a 1 for each byte of the character, and the others start with 10.
  const auto length = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(lead)));
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  return length;
}

}  // namespace

std::string json_string(std::string_view value) {
  std::string quoted = "\"";
  for (std::string_view rest = value; !rest.empty();) {
    const std::size_t length = character_length(rest);
    const auto first = static_cast<unsigned char>(rest[0]);
    if (length == 0 || first < 0x20 || first == '"' || first == '\\') {
      std::array<char, 8> escape{};
      std::snprintf(escape.data(), escape.size(), "\\u%04x", first);
      quoted += escape.data();
    } else {
      quoted += rest.substr(0, length);
    }
    rest.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return quoted + '"';
}

}  // namespace Irida::Impl
