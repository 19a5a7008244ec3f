#pragma once

// The shapes of whole products, M by N by K.

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace Perf {

using Extents = std::array<std::int64_t, 3>;

/// Parses a flag's list of MxNxK. Throws InvalidArgument if one is malformed or out of range.
std::vector<Extents> parse_shapes(std::string_view flag, std::string_view value);

/// The first `count` of a fixed random sequence, which is the same for 1, 2 and 4 ranks. M and N
/// are from 8 to 16,384 and K to a million, evenly on a logarithmic scale, and multiples of 4 and
/// of `ranks`. No matrix has more than 2^27 elements, and no product more than 2^37 multiply-adds.
std::vector<Extents> random_shapes(int count, int ranks);

}  // namespace Perf
