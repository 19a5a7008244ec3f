#include <impl/runtime/Irida_Arguments.hpp>

#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

namespace Irida::Impl {
namespace {

/// `stride` times any number from 0 to `max_factor`.
struct Term {
  std::int64_t stride;
  std::int64_t max_factor;
};

/// Whether terms of falling stride can add up to between `low` and `high`. True once `budget` is
/// spent.
bool can_sum(std::span<const Term> terms, std::int64_t low, std::int64_t high, int& budget) {
  if (high < 0) return false;
  if (terms.empty()) return low <= 0;
  // The first few terms can only add up to multiples of their greatest common divisor. If the
  // others cannot bridge the distance from any such multiple, there is no need to search.
  std::int64_t reach = 0;
  for (const Term& term : terms) reach += term.stride * term.max_factor;
  const std::int64_t rest = reach - terms.front().stride * terms.front().max_factor;
  std::int64_t divisor = 0;
  for (const Term& term : terms) {
    divisor = std::gcd(divisor, term.stride);
    reach -= term.stride * term.max_factor;
    if (round_down(high, divisor) < low - reach) return false;
  }

  const auto [stride, limit] = terms.front();
  const std::int64_t first = divide_up(std::max<std::int64_t>(low - rest, 0), stride);
  for (std::int64_t k = first; k <= std::min(limit, high / stride); ++k) {
    --budget;
    if (budget < 0 || can_sum(terms.subspan(1), low - k * stride, high - k * stride, budget))
      return true;
  }
  return false;
}

}  // namespace

void describe_operation(std::string& description, std::string_view name, std::uint64_t identity) {
  constexpr std::size_t max_name = 120;  // so that the number fits in a CallDescription
  append(description, " with ", name.substr(0, max_name));
  if (identity != 0) append(description, " (identity ", identity % 1'000'000, ')');
}

bool overlap(const StridedArray<max_view_rank>& a, const StridedArray<max_view_rank>& b) {
  if (!spans_meet(a, b)) return false;
  // Counting b's indices down from its last element turns "an element of a meets one of b" into a
  // sum of positive terms that must come within an element of the distance to that last element.
  std::array<Term, std::size_t{2} * max_view_rank> terms{};
  auto* end = terms.begin();
  for (const auto* view : {&a, &b}) {
    for (int d = 0; d < view->rank(); ++d) {
      if (view->extent[d] == 1 || view->stride[d] == 0) continue;
      auto* term = std::ranges::find(terms.begin(), end, view->stride[d], &Term::stride);
      if (term == end) *end++ = {view->stride[d], 0};
      term->max_factor += view->extent[d] - 1;
    }
  }
  std::ranges::sort(terms, std::greater{}, &Term::stride);
  const std::int64_t distance = static_cast<std::int64_t>(address_of(b.data) - address_of(a.data)) +
                                b.span_bytes() - b.element_bytes;
  int budget = 1 << 22;
  return can_sum({terms.begin(), end}, distance - a.element_bytes + 1,
                 distance + b.element_bytes - 1, budget);
}

}  // namespace Irida::Impl
