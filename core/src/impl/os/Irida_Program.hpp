#pragma once

// Names for code that are the same in every process, although its addresses are not.

#include <cstdint>

namespace Irida::Impl {

/// A hash of the executable's headers, which differs between different programs.
std::uint64_t program_identity();

/// Tells the functions of one program apart, by their places in the files that hold them.
std::uint64_t function_identity(const void* function);

}  // namespace Irida::Impl
