#include <support/Cases.hpp>

#include <cmath>

using namespace Test;
using Kokkos::Experimental::bhalf_t;
using Kokkos::Experimental::half_t;

namespace {

/// From 1 to 7, which every format holds, as it does their products in a float.
template <class T>
std::vector<T> digits(std::int64_t count, int rank, int round) {
  std::vector<T> values;
  for (const int value : samples<int>(count, rank, round))
    values.push_back(static_cast<T>(1 + value % 7));
  return values;
}

/// The result of a sum in which rank 0 gives `first` and all others give `rest`.
template <class T, class Op = Irida::Sum>
float reduce_two_values(const Context& ctx, Algorithm algorithm, float first, float rest,
                        Op op = {}) {
  const Kokkos::View<T*> u("u", sized(1001, 101));
  // Not by deep_copy of a value, which can turn -0 into 0.
  const auto mirror = Kokkos::create_mirror_view(u);
  std::fill_n(mirror.data(), u.size(), static_cast<T>(ctx.rank() == 0 ? first : rest));
  Kokkos::deep_copy(u, mirror);
  Irida::all_reduce(Exec(), ctx, u, u, op, {algorithm});
  return static_cast<float>(on_host(u)(u.size() - 1));
}

/// Without a GPU, Kokkos defines its two 16-bit types as float.
template <class T>
constexpr bool is_really_float = std::is_same_v<T, float>;

#if defined(__FLT16_MANT_DIG__) && !defined(__NVCC__)
#define IRIDA_TEST_FLOAT16
using RealHalf = std::conditional_t<is_really_float<half_t>, _Float16, half_t>;
#else
using RealHalf = half_t;
#endif

/// `limit` is the power of two from which T is too coarse to add 1. Rank 0 gives that, and the
/// others give 1. From 3 ranks on, the sum exceeds `limit` only if partial results are wider than
/// T.
template <class T>
void check_accumulates_in_float(const Context& ctx, float limit) {
  REQUIRE(static_cast<float>(static_cast<T>(limit + 1)) == limit);
  const auto ones = static_cast<float>(ctx.size() - 1);
  for (const Algorithm algorithm : algorithms_of(Collective::AllReduce)) {
    CAPTURE(algorithm);
    CHECK(reduce_two_values<T>(ctx, algorithm, limit, 1) ==
          static_cast<float>(static_cast<T>(limit + ones)));
  }
}

}  // namespace

TEST_CASE("floating-point numbers reduce as in MPI") {
  const Context ctx = make_context();
  check_reductions<double>(ctx, Irida::Sum{}, samples<double>, MPI_DOUBLE, MPI_SUM);
  check_reductions<double>(ctx, Irida::Prod{}, digits<double>, MPI_DOUBLE, MPI_PROD);
  check_reductions<double>(ctx, Irida::Max{}, samples<double>, MPI_DOUBLE, MPI_MAX);
  check_reductions<float>(ctx, Irida::Min{}, samples<float>, MPI_FLOAT, MPI_MIN);
  check_reductions<float>(ctx, Irida::Sum{}, samples<float>, MPI_FLOAT, MPI_SUM);
  check_reductions<float>(ctx, Irida::Prod{}, digits<float>, MPI_FLOAT, MPI_PROD);
}

TEST_CASE("fp16 numbers reduce as floats do in MPI, and accumulate in float in every algorithm") {
  if (is_really_float<RealHalf>) SKIP("half_t is float here, and the compiler has no _Float16");
  const Context ctx = make_context();
  check_reductions<RealHalf, float, true>(ctx, Irida::Sum{}, samples<float>, MPI_FLOAT, MPI_SUM);
  check_accumulates_in_float<RealHalf>(ctx, 2048);
#if defined(IRIDA_TEST_FLOAT16)
  if (!std::is_same_v<RealHalf, _Float16>) check_accumulates_in_float<_Float16>(ctx, 2048);
#endif
}

TEST_CASE("bf16 numbers reduce as floats do in MPI, and accumulate in float in every algorithm") {
  if (is_really_float<bhalf_t>) SKIP("bhalf_t is float here");
  const Context ctx = make_context();
  check_reductions<bhalf_t, float>(ctx, Irida::Sum{}, digits<float>, MPI_FLOAT, MPI_SUM);
  check_reductions<bhalf_t, float>(ctx, Irida::Prod{}, digits<float>, MPI_FLOAT, MPI_PROD);
  check_accumulates_in_float<bhalf_t>(ctx, 256);
}

TEST_CASE("zeros, subnormals, infinities and NaN reduce as they should") {
  const Context ctx = make_context();
  using Limits = std::numeric_limits<float>;
  const bool alone = ctx.size() == 1;
  for (const Algorithm algorithm : algorithms_of(Collective::AllReduce)) {
    const auto sum = [&](float first, float rest) {
      return reduce_two_values<float>(ctx, algorithm, first, rest);
    };
    CAPTURE(algorithm);
    CHECK(std::signbit(sum(-0.0F, -0.0F)));
    CHECK(sum(Limits::denorm_min(), Limits::denorm_min()) ==
          static_cast<float>(ctx.size()) * Limits::denorm_min());
    CHECK(sum(Limits::infinity(), 1) == Limits::infinity());
    CHECK(std::isnan(sum(Limits::infinity(), -Limits::infinity())) != alone);
    CHECK(std::isnan(sum(std::bit_cast<float>(0xFFFFFFFF), 1)));
    CHECK(
        std::isnan(reduce_two_values<float>(ctx, algorithm, Limits::quiet_NaN(), 1, Irida::Min{})));
    CHECK(std::isnan(reduce_two_values<float>(ctx, algorithm, 1, Limits::quiet_NaN(),
                                              Irida::Min{})) != alone);
  }
}

TEST_CASE("sums are taken in rank order, whatever the size, algorithm or path",
          "[sets_max_peers]") {
  const int longest = sized(100'003, 3003);
  const auto value = [](int rank, int i) {
    return std::ldexp(1.0F / static_cast<float>(sample(rank, i)), sample(rank, i, 1) % 9);
  };
  std::vector<float> mine(longest), expected(longest);
  for (int i = 0; i < longest; ++i) {
    mine[static_cast<std::size_t>(i)] = value(world_rank(), i);
    for (int r = 0; r < world_size(); ++r) expected[static_cast<std::size_t>(i)] += value(r, i);
  }
  for (const int max_peers : {0, 1}) {
    const Context ctx(MPI_COMM_WORLD, {.heap_bytes = mebibyte, .max_peers = max_peers});
    const Irida::SymmetricView<float*> in(ctx, "in", longest), out(ctx, "out", longest);
    Kokkos::deep_copy(in.local(), Kokkos::View<float*, Kokkos::HostSpace>(mine.data(), longest));
    for (const Algorithm algorithm : algorithms_of(Collective::AllReduce)) {
      for (const int count : {3, 1000, longest}) {
        const Kokkos::pair part(0, count);
        Irida::all_reduce(Exec(), ctx, Irida::subview(out, part), Irida::subview(in, part),
                          Irida::Sum{}, {algorithm});
        const auto found = on_host(out.local());
        check_same_on_all_ranks(
            {reinterpret_cast<const char*>(found.data()), count * sizeof(float)});
        if (keeps_rank_order(algorithm))
          CHECK(std::equal(found.data(), found.data() + count, expected.begin()));
      }
    }
  }
}
