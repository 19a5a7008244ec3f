#pragma once

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// Copies `rows` rows of `row_bytes` with stores that bypass a CPU's caches, so that the target is
/// not read first. A later release covers them. The strides are in bytes.
void copy_non_temporal(std::byte* to, std::int64_t to_stride, const std::byte* from,
                       std::int64_t from_stride, std::int64_t rows, std::int64_t row_bytes);

}  // namespace Irida::Impl
