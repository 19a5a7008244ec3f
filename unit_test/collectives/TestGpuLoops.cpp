// The loops in the shape that GPUs run, with one host thread playing every worker in turn.

#include <support/Cases.hpp>

#include <impl/dense/Irida_Call.hpp>
#include <support/Workgroup.hpp>

namespace GpuLoops {

using namespace Test;
using namespace Irida::Impl;

TEST_CASE("interleaved copies are exact for every alignment and length") {
  Random random(3);
  const std::vector<std::byte> source = noisy_values<std::byte>(3000, 0, 0);
  for (int round = 0; round < 3000; ++round) {
    const int workers = 1 + pick(random, 70), bytes = pick(random, round % 2 == 0 ? 40 : 2900);
    const int from = pick(random, 17), step = 1 << pick(random, 5);
    const std::array<int, 2> to{from + step * pick(random, 4),
                                3200 + from + step * pick(random, 4)};
    std::vector<std::byte> found = noisy_values<std::byte>(6400, 1, round);
    std::vector<std::byte> expected = found;
    const auto target = [&](int t) { return found.data() + to[static_cast<std::size_t>(t)]; };
    for (int w = 0; w < workers; ++w)
      copy_to_each(Workers<true>{w, workers}, target, 2, source.data() + from, bytes);
    for (const int at : to) std::copy_n(source.begin() + from, bytes, expected.begin() + at);
    REQUIRE((found == expected));
  }
}

TEST_CASE("interleaved reductions combine in rank order for every alignment and length") {
  Random random(4);
  for (int round = 0; round < 1000; ++round) {
    const int ranks = 1 + pick(random, 9), workers = 1 + pick(random, 40);
    const int first = 2 * pick(random, 3), length = pick(random, 300);
    std::vector<std::vector<float>> data;
    std::vector<RankBuffers> peers;
    std::vector<float> expected(static_cast<std::size_t>(length));
    for (int r = 0; r < ranks; ++r) {
      const int shift = round % 2 * pick(random, 4);
      float* values = data.emplace_back(310).data() + shift;
      for (int i = 0; i < length; ++i) {
        values[first + i] = 1.0F / static_cast<float>(sample(r, i, round));
        expected[static_cast<std::size_t>(i)] += values[first + i];
      }
      peers.push_back(
          {reinterpret_cast<std::byte*>(values), reinterpret_cast<std::byte*>(values), 0});
    }
    const Receivers receivers{pick(random, ranks), ranks};
    for (int w = 0; w < workers; ++w)
      combine<float>(Workers<true>{w, workers}, Irida::Sum{}, peers.data(), ranks, receivers, first,
                     length);
    for (const RankBuffers& peer : peers)
      REQUIRE(
          std::equal(expected.begin(), expected.end(), reinterpret_cast<float*>(peer.out) + first));
  }
}

TEST_CASE("interleaved workers transpose, and share small pieces, exactly once each") {
  const Kokkos::View<int**, Kokkos::LayoutLeft, Kokkos::HostSpace> left("left", 13, 7);
  const Kokkos::View<int**, Kokkos::LayoutRight, Kokkos::HostSpace> right("right", 13, 7);
  for (int i = 0; i < 91; ++i) left(i / 7, i % 7) = sample(0, i);
  for (int w = 0; w < 32; ++w)
    copy_strided(Workers<true>{w, 32}, strided_array_of<2>(right), strided_array_of<2>(left));
  for (int i = 0; i < 91; ++i) REQUIRE(right.data()[i] == sample(0, i));

  for (const int workers : {1, 48, 512}) {
    for (int pieces = 1; pieces <= 20; ++pieces) {
      std::vector<int> visits(static_cast<std::size_t>(pieces) * 100);
      for (int w = 0; w < workers; ++w) {
        for_each_piece(Workers<true>{w, workers}, pieces, 100, pieces / 2,
                       [&](auto group, int piece) {
                         for_each(group, 100, [&](std::int64_t i) {
                           ++visits[static_cast<std::size_t>(std::int64_t{100} * piece + i)];
                         });
                       });
      }
      REQUIRE(std::ranges::count(visits, 1) == std::ssize(visits));
    }
  }
}

TEST_CASE("a workgroup transposes boxes of any shape through its shared memory") {
  if (world_rank() != 0) SKIP("rank 0 runs it");
  Random random(5);
  int in_patches = 0;
  for (int round = 0; round < 100; ++round) {
    const int size = 2 << round % 4;
    std::array<int, 3> extent{1 + pick(random, 12), 1 + pick(random, 70), 1 + pick(random, 40)};
    std::ranges::shuffle(extent, random);
    const int bytes = (extent[0] + 1) * (extent[1] + 1) * (extent[2] + 1) * size;
    std::vector<std::byte> source = noisy_values<std::byte>(bytes, 0, round);
    std::vector<std::byte> found = noisy_values<std::byte>(bytes, 1, round), expected = found;
    const auto lay_out = [&](std::byte* data) {
      CellLayout layout{data, {}, nullptr};
      std::array<int, 3> axes{0, 1, 2};
      std::ranges::shuffle(axes, random);
      std::int64_t stride = size;
      for (const int axis : axes) {
        layout.stride[axis] = stride;
        stride *= extent[axis] + pick(random, 2);
      }
      return layout;
    };
    const BoxCopy copy{
        lay_out(found.data()), lay_out(source.data()), {extent[0], extent[1], extent[2]}, size};
    for (int cell = 0; cell < extent[0] * extent[1] * extent[2]; ++cell) {
      const int i = cell % extent[0], j = cell / extent[0] % extent[1],
                k = cell / extent[0] / extent[1];
      std::copy_n(&source[copy.from.offset(i, j, k)], size, &expected[copy.to.offset(i, j, k)]);
    }
    std::vector<Vec128> shared(Patch::shared_bytes / sizeof(Vec128));
    const int threads = round < 4 ? Patch::max_threads : 128;
    PreparedCopy prepared{};
    prepared.prepare(copy, true, threads);
    in_patches += prepared.way == PreparedCopy::Way::Patches ? 1 : 0;
    Workgroup::run(threads, [&] {
      prepared.copy_in_group(workers_of(EmulatedTeam{}));
      prepared.copy_in_team(EmulatedTeam{}, reinterpret_cast<std::byte*>(shared.data()));
    });
    REQUIRE((found == expected));
  }
  CHECK(in_patches > 10);
}

}  // namespace GpuLoops
