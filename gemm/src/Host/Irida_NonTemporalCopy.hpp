#pragma once

// A CPU's copy of a tile into a matrix that is too large for its cache. A plain copy would wait for
// each line of the destination to be read.

#include <impl/Irida_Matrix.hpp>

namespace Irida::Impl {

enum class ColdStores {
  Streamed,   ///< the destination is never read, where the processor can do that
  Prefetched  ///< each row of it is read while the one before is written
};

/// The faster of the two on this processor.
ColdStores best_cold_stores();

/// The rows of both matrices are without gaps. A later release covers the writes.
void copy_to_cold(const Matrix& to, const Matrix& from, ColdStores stores);

}  // namespace Irida::Impl
