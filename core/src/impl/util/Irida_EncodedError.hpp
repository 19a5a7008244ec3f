#pragma once

// An exception as text, so that other ranks can throw it too: a letter for its type, and then its
// message.

#include <exception>
#include <string>
#include <string_view>

namespace Irida::Impl {

/// A std::bad_alloc becomes OutOfMemory, and any other exception that is not Irida's becomes Error.
std::string encode_error(const std::exception_ptr& error = std::current_exception());

/// Throws the error again, with `before` and `after` around its message.
[[noreturn]] void throw_encoded(std::string_view before, std::string_view encoded,
                                std::string_view after = {});

}  // namespace Irida::Impl
