#include <support/Arena.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

using namespace Test;
using Irida::ReproducibleSum;

namespace {

std::uint64_t bits_of(double x) {
  return std::bit_cast<std::uint64_t>(x);
}

double exact_sum(const std::vector<double>& terms) {
  ReproducibleSum sum;
  for (const double term : terms) sum += term;
  return sum.value();
}

/// A finite double of either sign, with one of `exponents` biased exponents from `lowest` on.
KOKKOS_INLINE_FUNCTION double term_at(std::int64_t position, int round, int lowest, int exponents) {
  const std::uint64_t exponent = lowest + noise(1, position, round) % exponents;
  return Kokkos::bit_cast<double>((noise(0, position, round) & 0x800F'FFFF'FFFF'FFFF) | exponent
                                                                                            << 52);
}

/// The sum over all ranks of the terms from `first` to `last` - 1.
double sum_in_kernel(const Context& ctx, int first, int last, int round, int exponents) {
  ReproducibleSum total;
  Irida::parallel_reduce(
      "sum", ctx, Range(first, last),
      KOKKOS_LAMBDA(int i, ReproducibleSum& sum) {
        sum += term_at(i, round, 1000 - exponents / 2, exponents);
      },
      total);
  return total.value();
}

/// The same by Kokkos, on this rank alone.
ReproducibleSum sum_by_kokkos(int first, int last, int round, int exponents) {
  ReproducibleSum total;
  Kokkos::parallel_reduce(
      "sum", Range(first, last),
      KOKKOS_LAMBDA(int i, ReproducibleSum& sum) {
        sum += term_at(i, round, 1000 - exponents / 2, exponents);
      },
      Kokkos::Sum<ReproducibleSum>(total));
  return total;
}

}  // namespace

TEST_CASE("a reproducible sum of two terms rounds as the processor does") {
  int wrong = 0;
  for (int i = 0; i < sized(100'000, 1000); ++i) {
    // Exponents that are close give ties and cancellation. They reach subnormals and overflow too.
    const int lowest = static_cast<int>(noise(2, i) % 1990) * (i % 8 == 0 ? 0 : 1);
    const double a = term_at(i, 0, i % 8 == 1 ? 2044 : lowest, 3);
    const double b = term_at(i, 1, i % 8 == 1 ? 2044 : lowest, i % 8 == 1 ? 3 : 57);
    wrong += bits_of(exact_sum({a, b})) == bits_of(a + b) ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("a reproducible sum is exact where a plain one is not") {
  constexpr double largest = std::numeric_limits<double>::max();
  constexpr double smallest = std::numeric_limits<double>::denorm_min();
  CHECK(exact_sum({1e300, 1, -1e300}) == 1);
  CHECK(exact_sum({largest, largest, smallest, -largest, -largest}) == smallest);
  CHECK(exact_sum({1, 0x1p-53}) == 1);  // a tie, which the smallest further term breaks
  CHECK(exact_sum({1, 0x1p-53, smallest}) == 1 + 0x1p-52);
  CHECK(exact_sum({-1, -0x1p-53, smallest}) == -1);
  CHECK(bits_of(exact_sum({-0.0, -0.0})) == 0);
  CHECK(bits_of(exact_sum({-3, 3})) == 0);

  // Enough terms of one sign and size to overflow a digit that is not carried in time.
  const double full = std::nextafter(0x1p19, 0);
  for (const double term : {full, -full, 2 * full, largest / 0x1p15}) {
    CHECK(exact_sum(std::vector<double>(1 << 14, term)) == term * 0x1p14);
    ReproducibleSum doubled = term;
    for (int i = 0; i < 14; ++i) doubled += doubled;
    CHECK(doubled.value() == term * 0x1p14);
  }

  Random random(1);
  std::vector<double> terms{0.1};
  for (int i = 0; i < 5000; ++i)
    terms.insert(terms.end(), {term_at(i, 0, 0, 2047), -term_at(i, 0, 0, 2047)});
  std::ranges::shuffle(terms, random);
  CHECK(exact_sum(terms) == 0.1);
}

TEST_CASE("a reproducible sum treats infinities and NaN as IEEE 754 does") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr double largest = std::numeric_limits<double>::max();
  CHECK(exact_sum({1, infinity, -largest, infinity}) == infinity);
  CHECK(exact_sum({-largest, -largest}) == -infinity);
  CHECK(std::isnan(exact_sum({infinity, 1, -infinity})));
  CHECK(std::isnan(exact_sum({1, std::bit_cast<double>(~std::uint64_t{0})})));
  ReproducibleSum difference = 2;
  difference -= infinity;
  CHECK((difference + ReproducibleSum(5)).value() == -infinity);
}

TEST_CASE("a reproducible sum has the host's bits, however it is split among ranks and threads") {
  const Context ctx = make_context();
  Random shared(2);
  int round = 0;
  for (const int count : {0, 1, 300, sized(200'000, 2000)}) {
    for (const int exponents : {1, 80, 2000}) {
      std::vector<double> terms(count);
      for (int i = 0; i < count; ++i) terms[i] = term_at(i, round, 1000 - exponents / 2, exponents);
      const std::uint64_t expected = bits_of(exact_sum(terms));
      std::vector<int> cuts{0, count};
      for (int r = 1; r < ctx.size(); ++r) cuts.push_back(pick(shared, count + 1));
      std::ranges::sort(cuts);
      const int first = cuts[ctx.rank()], last = cuts[ctx.rank() + 1];

      CAPTURE(count, exponents);
      CHECK(bits_of(sum_in_kernel(ctx, first, last, round, exponents)) == expected);
      const ReproducibleSum mine = sum_by_kokkos(first, last, round++, exponents);
      CHECK(bits_of(Irida::all_reduce(ctx, mine).value()) == expected);
      const Kokkos::View<ReproducibleSum*> element("element", 2);
      Kokkos::deep_copy(element, mine);
      Irida::all_reduce(Exec(), ctx, element, element);
      CHECK(bits_of(on_host(element)(1).value()) == expected);
    }
  }
}
