// The parts of a GPU's parallel_reduce that its threads share, on an emulated workgroup.

#include <support/Workgroup.hpp>

#include <cmath>

namespace EmulatedReduce {

using namespace Test;
using namespace Irida::Impl;

constexpr int threads = 128;
constexpr std::size_t room_bytes = 4096;

/// Joins value_of(thread) over the workgroup.
template <class T, class ValueOf>
T join_workgroup(const ValueOf& value_of) {
  std::vector<Vec128> room(room_bytes / sizeof(Vec128));
  T total = value_of(threads);  // which must not show
  Workgroup::run(threads, [&] {
    const EmulatedTeam team;
    T value = value_of(Workgroup::thread());
    TeamJoin<EmulatedTeam, threads, room_bytes>{team, reinterpret_cast<std::byte*>(room.data())}(
        Result<T, DefaultSum<T>, void, Kokkos::HostSpace>{}, value, total);
  });
  return total;
}

/// Fewer of these fit in the room than there are threads.
struct Wide {
  std::array<std::uint64_t, 20> at;
  void operator+=(const Wide& other) {
    for (std::size_t i = 0; i < at.size(); ++i) at[i] += other.at[i];
  }
};

TEST_CASE("a workgroup joins every thread's value once") {
  std::uint64_t expected = 0;
  for (int t = 0; t < threads; ++t) expected += noise(t, 0);
  CHECK(join_workgroup<std::uint64_t>([](int t) { return noise(t, 0); }) == expected);
  CHECK(join_workgroup<Wide>([](int t) {
          Wide value{};
          value.at.back() = noise(t, 0);
          return value;
        }).at.back() == expected);

  // Each thread's digits are as full as they get.
  for (const int spread : {1, 300, 1900}) {
    const auto sum_of = [&](int t) {
      Irida::ReproducibleSum sum;
      const double term = std::ldexp(1 - sample(t, 0) * 0x1p-53, sample(t, 1) * 7 % spread - 950);
      for (int i = 0; i < 1023; ++i) sum += t % 5 == 0 ? -term : term;
      return sum;
    };
    Irida::ReproducibleSum total;
    for (int t = 0; t < threads; ++t) total += sum_of(t);
    CHECK(join_workgroup<Irida::ReproducibleSum>(sum_of).value() == total.value());
  }
}

TEST_CASE("a GPU's threads take every iteration of a range and of a box once") {
  using Host = Kokkos::DefaultHostExecutionSpace;
  std::uint64_t found = 0;
  using Sums = decltype(results_of(
      Result<std::uint64_t, DefaultSum<std::uint64_t>, void, Kokkos::HostSpace>{}));
  const auto run = [&](const auto& iterations, int workers) {
    Sums::Values values{};
    for (int w = 0; w < workers; ++w) iterations.template run<Sums>({w, workers}, values);
    found = item_at<0>(values);
  };
  const auto add = [](int i, std::uint64_t& sum) { sum += noise(0, i); };
  const auto add_cell = [](int i, int j, int k, std::uint64_t& sum) { sum += noise(i, j, k); };
  Random random(3);
  for (int round = 0; round < 200; ++round) {
    const int workers = 1 + pick(random, 90), first = pick(random, 9),
              last = first + pick(random, 900);
    std::uint64_t expected = 0;
    for (int i = first; i < last; ++i) add(i, expected);
    run(RangeIterations(Kokkos::RangePolicy<Host>(first, last), add), workers);
    REQUIRE(found == expected);

    const std::array<int, 3> low{-pick(random, 3), pick(random, 3), 1};
    const std::array<int, 3> high{pick(random, 9), 3 + pick(random, 9), 1 + pick(random, 9)};
    expected = 0;
    for (int i = low[0]; i < high[0]; ++i) {
      for (int j = low[1]; j < high[1]; ++j) {
        for (int k = low[2]; k < high[2]; ++k) add_cell(i, j, k, expected);
      }
    }
    const Kokkos::MDRangePolicy<Host, Kokkos::Rank<3>, Kokkos::IndexType<int>> box(
        {low[0], low[1], low[2]}, {high[0], high[1], high[2]});
    run(MDRangeIterations(box, add_cell), workers);
    REQUIRE(found == expected);
  }
}

}  // namespace EmulatedReduce
