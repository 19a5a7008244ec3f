#include <support/Testing.hpp>

#include <impl/dense/algorithms/Irida_RingStep.hpp>
#include <impl/runtime/Irida_Channel.hpp>

#include <set>

namespace Choices {

using namespace Test;
using namespace Irida::Impl;
using Irida::Algorithm;
using Irida::Collective;

namespace {

template <class Map>
bool is_permutation(int count, const Map& map) {
  std::set<int> images;
  for (int i = 0; i < count; ++i) images.insert(map(i));
  return std::ssize(images) == count && *images.begin() == 0 && *images.rbegin() == count - 1;
}

}  // namespace

TEST_CASE("ranks, and a rank's teams, start at different partners") {
  for (int size = 1; size <= 17; ++size) {
    for (int fixed = 0; fixed < size; ++fixed) {
      REQUIRE(
          is_permutation(size, [&](int rank) { return first_partner(rank, fixed + 100, size); }));
      REQUIRE(is_permutation(size, [&](int team) { return first_partner(fixed, team, size); }));
    }
  }
}

TEST_CASE("each XCD gets one run of neighbouring parts") {
  for (const int xcds : {1, 2, 4, 6, 8}) {
    for (int teams = 1; teams <= 310; ++teams) {
      REQUIRE(is_permutation(teams, [&](int team) { return part_of_team(team, teams, xcds); }));
      int breaks = 0;
      for (int team = 0; team + xcds < teams; ++team) {
        breaks +=
            part_of_team(team + xcds, teams, xcds) != part_of_team(team, teams, xcds) + 1 ? 1 : 0;
      }
      REQUIRE(breaks == 0);
    }
  }
}

TEST_CASE("every ring visits every rank, and rings differ while they can") {
  for (int size = 1; size <= 17; ++size) {
    std::set<int> strides;
    for (int number = 0; number < 20; ++number) {
      const Ring ring = nth_ring(number, size);
      strides.insert(ring.stride);
      REQUIRE(is_permutation(size, [&](int rank) { return ring.position(rank); }));
      for (int rank = 0; rank < size; ++rank)
        REQUIRE((ring.position(ring.before(rank)) + 1) % size == ring.position(rank));
      if (size == 7 || size == 8)
        REQUIRE(std::ssize(strides) == std::min(number + 1, size == 7 ? 6 : 4));
    }
  }
}

TEST_CASE("a user can ask what Auto picks") {
  const Context ctx = make_peer_context();
  CHECK(Irida::choose_config(ctx, Collective::AllReduce, 8).algorithm == Algorithm::OneShot);
  CHECK(Irida::choose_config(ctx, Collective::AllReduce, 8).teams == 1);
  CHECK(Irida::choose_config(ctx, Collective::AllGather, 64 * mebibyte).algorithm ==
        Algorithm::OneShot);
  const Irida::CollectiveConfig large =
      Irida::choose_config(ctx, Collective::AllReduce, 64 * mebibyte);
  CHECK(large.algorithm == Algorithm::TwoShot);
  CHECK(large.teams >= std::min(ctx.resident_teams(), 64));
  CHECK(large.tile_bytes > 0);
  const auto asked =
      Irida::choose_config(ctx, Collective::AllReduce, 64 * mebibyte, {Algorithm::Ring, 1, 4096});
  CHECK((asked.algorithm == Algorithm::Ring && asked.teams == 1 && asked.tile_bytes == 4096));
  CHECK_THROWS_AS(Irida::choose_config(ctx, Collective::Gather, 8, {Algorithm::Ring}),
                  Irida::InvalidArgument);
}

}  // namespace Choices
