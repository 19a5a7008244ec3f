#pragma once

#include <impl/Irida_Matrix.hpp>
#include <impl/util/Irida_FunctionRef.hpp>

namespace Irida::Impl {

/// A CPU's copy_matrix() for targets that are too large for its cache. An ordinary store would
/// first read each cache line of the target. On x86-64, this bypasses the cache instead.
///
/// The rows of both matrices are contiguous. A later release covers the writes.
void copy_non_temporal(const Matrix& to, FunctionRef<std::int64_t(int)> distance, int targets,
                       const Matrix& from);

}  // namespace Irida::Impl
