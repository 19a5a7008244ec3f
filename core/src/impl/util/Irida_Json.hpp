#pragma once

#include <string>
#include <string_view>

namespace Irida::Impl {

/// `value` as a JSON string, in quotes and escaped. A byte that is not valid UTF-8, as in a Latin-1
/// path, becomes the Unicode character with that number.
std::string json_string(std::string_view value);

}  // namespace Irida::Impl
