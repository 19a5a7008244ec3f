// The FP8 types against the definitions of the OCP 8-bit Floating Point Specification.

#include <support/Products.hpp>

#include <cmath>

namespace Fp8Tests {

using namespace Test;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <class T>
struct Format {
  static constexpr bool is_e4m3 = std::is_same_v<T, Irida::fp8_e4m3>;
  static constexpr int steps = is_e4m3 ? 8 : 4;  // values for each exponent
  static constexpr int bias = is_e4m3 ? 7 : 15;
  static constexpr int largest = is_e4m3 ? 0x7E : 0x7B;

  /// As if no encoding were special.
  static double magnitude(int bits) {
    const int exponent = bits / steps;
    const double fraction = static_cast<double>(bits % steps) / steps;
    return exponent == 0 ? std::ldexp(fraction, 1 - bias)
                         : std::ldexp(1 + fraction, exponent - bias);
  }

  static double value(int bits) {
    double result = magnitude(bits % 128);
    if (bits % 128 > largest)
      result = !is_e4m3 && bits % 128 == largest + 1 ? infinity : not_a_number;
    return bits < 128 ? result : -result;
  }
};

bool is_same_number(double found, double expected) {
  return std::isnan(expected) ? std::isnan(found)
                              : found == expected && std::signbit(found) == std::signbit(expected);
}

/// Converts in a kernel to T, plainly and with saturation, and back to float.
template <class T>
void check_conversions() {
  using F = Format<T>;
  struct Case {
    double given;
    int nearest;  // the encoding's magnitude, before any overflow
  };
  std::vector<Case> cases{{infinity, F::largest + 1}, {1e300, F::largest + 1}, {1e-300, 0}};
  for (int bits = 0; bits <= F::largest; ++bits) {
    const double tie = (F::magnitude(bits) + F::magnitude(bits + 1)) / 2;
    cases.insert(cases.end(), {{F::magnitude(bits), bits},
                               {std::nextafter(tie, 0), bits},
                               {tie, bits + bits % 2},
                               {std::nextafter(tie, infinity), bits + 1}});
  }
  const Kokkos::View<double*> given("given", cases.size());
  Kokkos::View<double*, Kokkos::HostSpace> on_cpu("given", cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) on_cpu(i) = cases[i].given;
  Kokkos::deep_copy(given, on_cpu);

  const Kokkos::View<int* [3]> encoded("encoded", cases.size());
  const Kokkos::View<float[257]> decoded("decoded");
  Kokkos::parallel_for(
      Range(Exec(), 0, given.extent_int(0)), KOKKOS_LAMBDA(int i) {
        encoded(i, 0) = T(given(i)).bits();
        encoded(i, 1) = T(-given(i)).bits();
        encoded(i, 2) = T::saturated(-given(i)).bits();
        if (i < 256) decoded(i) = T::from_bits(static_cast<std::uint8_t>(i));
        if (i == 0) decoded(256) = T::saturated(0 * given(0));
      });

  const auto bits = on_host(encoded);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    CAPTURE(F::is_e4m3, cases[i].given);
    CHECK(bits(i, 0) == cases[i].nearest);
    CHECK(bits(i, 1) == cases[i].nearest + 128);
    CHECK(bits(i, 2) == std::min(cases[i].nearest, F::largest) + 128);
  }
  const auto values = on_host(decoded);
  for (int pattern = 0; pattern < 256; ++pattern) {
    CAPTURE(F::is_e4m3, pattern);
    CHECK(is_same_number(values(pattern), F::value(pattern)));
  }
  CHECK(std::isnan(values(256)));
  CHECK(std::isnan(static_cast<float>(T(not_a_number))));
}

/// Row i of one operand holds bit pattern i once, among zeros.
template <class T>
void check_patterns_in_products(const Context& ctx, const Irida::GemmConfig& config) {
  constexpr int k = 48, n = 16;
  const Kokkos::View<T**> patterns("patterns", 256, k), factors("factors", k, n);
  Kokkos::parallel_for(
      Range(Exec(), 0, 256), KOKKOS_LAMBDA(int i) {
        patterns(i, i % k) = T::from_bits(static_cast<std::uint8_t>(i));
        for (int j = 0; i < k && j < n; ++j)
          factors(i, j) = static_cast<int>(noise(0, i, j) % 7) - 3;
      });
  const Kokkos::View<float**> as_a("as A", 256, n * ctx.size()), as_b("as B", n * ctx.size(), 256);
  Irida::gemm_all_scatter(Exec(), ctx, as_a, patterns, factors, 1, config);
  Irida::gemm_all_scatter(Exec(), ctx, as_b, Irida::transposed(factors),
                          Irida::transposed(patterns), 0, config);
  ctx.fence(Exec());

  const auto first = on_host(as_a), second = on_host(as_b);
  const auto factor = on_host(factors);
  int wrong = 0;
  for (int i = 0; i < 256; ++i) {
    for (int j = 0; j < n * ctx.size(); ++j) {
      const double expected = Format<T>::value(i) * static_cast<float>(factor(i % k, j % n));
      for (const double found : {first(i, j), second(j, i)})
        wrong += found == expected || (std::isnan(found) && std::isnan(expected)) ? 0 : 1;
    }
  }
  CAPTURE(Format<T>::is_e4m3, Irida::to_string(config.overlap));
  CHECK(wrong == 0);
}

}  // namespace

TEST_CASE("every FP8 bit pattern, and every tie between two, converts as OCP specifies") {
  CHECK(static_cast<float>(Irida::fp8_e4m3::saturated(infinity)) == 448);
  CHECK(static_cast<float>(Irida::fp8_e5m2::saturated(infinity)) == 57'344);
  CHECK(static_cast<float>(Irida::fp8_e4m3::from_bits(1)) == 0x1p-9F);
  CHECK(static_cast<float>(Irida::fp8_e5m2::from_bits(1)) == 0x1p-16F);
  check_conversions<Irida::fp8_e4m3>();
  check_conversions<Irida::fp8_e5m2>();
}

TEST_CASE("every FP8 bit pattern has its OCP value in a product") {
  const Context ctx = make_context();
  for (const Overlap overlap : {Overlap::BulkSynchronous, Overlap::FusedSequential}) {
    check_patterns_in_products<Irida::fp8_e4m3>(ctx, {overlap});
    check_patterns_in_products<Irida::fp8_e5m2>(ctx, {overlap});
  }
}

}  // namespace Fp8Tests
