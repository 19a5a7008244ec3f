#pragma once

#include <string>
#include <string_view>

namespace Irida::Impl {

/// The text in quotes. A byte that is not UTF-8, as in a Latin-1 path, becomes the character with
/// its number.
std::string json_string(std::string_view rest);

}  // namespace Irida::Impl
