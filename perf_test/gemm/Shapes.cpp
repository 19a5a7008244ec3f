#include <gemm/Shapes.hpp>

#include <cli/Flags.hpp>

#include <Irida_Error.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>

namespace Perf {
namespace {

/// Parses one MxNxK. The result is empty if that is malformed or out of range.
std::optional<Extents> parse_shape(std::string_view shape) {
  Extents extents{};
  const char* at = shape.data();
  const char* const end = shape.data() + shape.size();
  for (std::size_t d = 0; d < extents.size(); ++d) {
    if (d > 0) {
      if (at == end || *at != 'x') return std::nullopt;
      ++at;
    }
    at = std::from_chars(at, end, extents[d]).ptr;
    if (extents[d] < 1 || extents[d] > 1 << 20) return std::nullopt;
  }
  if (at != end) return std::nullopt;
  return extents;
}

}  // namespace

std::vector<Extents> parse_shapes(std::string_view flag, std::string_view value) {
  std::vector<Extents> shapes;
  for (const std::string_view item : Cli::split_at_commas(value)) {
    const std::optional<Extents> shape = parse_shape(item);
    if (!shape)
      throw Irida::InvalidArgument(Irida::Impl::text(
          flag, " is \"", value, "\"; expected extents from 1 to 2^20, as in 4096x4096x8192"));
    shapes.push_back(*shape);
  }
  return shapes;
}

std::vector<Extents> random_shapes(int count, int ranks) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the shapes must repeat
  const std::int64_t multiple = std::lcm(4, ranks);
  const auto up_to = [&](double most) {
    const double extent = 8 * std::pow(most / 8, static_cast<double>(random() >> 11) * 0x1p-53);
    return std::max<std::int64_t>(std::llround(extent / static_cast<double>(multiple)), 1) *
           multiple;
  };
  std::vector<Extents> shapes;
  while (std::ssize(shapes) < count) {
    const Extents shape{up_to(16'384), up_to(16'384), up_to(1e6)};
    const auto [m, n, k] = shape;
    if (std::max({m * n, m * k, n * k}) <= 1 << 27 && m * n * k <= std::int64_t{1} << 37)
      shapes.push_back(shape);
  }
  return shapes;
}

}  // namespace Perf
