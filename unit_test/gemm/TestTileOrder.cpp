#include <support/Arena.hpp>

#include <impl/kernel/Irida_GemmPlan.hpp>

#include <set>

namespace TileOrders {

using namespace Test;
using namespace Irida::Impl;

TEST_CASE("the tiles cover the product once, and need no rows beyond those that are awaited") {
  Random random(11);
  for (int round = 0; round < 2000; ++round) {
    const int runs = 1 + pick(random, 9);
    const std::int64_t block_rows = 1 + pick(random, 40), columns = 1 + pick(random, 20);
    TileOrder tiles = make_tile_order(runs * block_rows, columns, 1 + pick(random, 9),
                                      1 + pick(random, 9), 1 + pick(random, 30), runs);
    const bool staggered = round % 2 == 0;
    if (staggered) tiles.start = pick(random, tiles.count());
    std::vector<int> visits(static_cast<std::size_t>(tiles.rows * columns));
    std::int64_t deepest = 0;
    bool awaited = true;
    for (int number = 0; number < tiles.count(); ++number) {
      const Rectangle tile = tiles[number];
      for (std::int64_t i = tile.top; i < tile.top + tile.rows; ++i) {
        deepest = std::max(deepest, i % block_rows + 1);
        for (std::int64_t j = tile.left; j < tile.left + tile.columns; ++j)
          ++visits.at(static_cast<std::size_t>(i * columns + j));
      }
      awaited = awaited && deepest <= tiles.rows_reached(number, block_rows);
    }
    CAPTURE(round);
    REQUIRE(std::ranges::count(visits, 1) == std::ssize(visits));
    REQUIRE((staggered || awaited));
  }
}

TEST_CASE("a round of tiles is compact, and its first needs only a part of the shards") {
  const TileOrder tiles = make_tile_order(8192, 4608, 128, 256, 132, 4);
  std::set<std::int64_t> tops, lefts;
  for (int number = 0; number < 132; ++number) {
    tops.insert(tiles[number].top);
    lefts.insert(tiles[number].left);
  }
  CHECK(tops.size() == 16);
  CHECK(lefts.size() == 9);
  CHECK(tiles.rows_reached(131, 2048) == 512);
}

TEST_CASE("every position and channel has one team, and producers come first") {
  for (const KernelTask task : {KernelTask::SumTiles, KernelTask::GatherA}) {
    for (const int xcds : {1, 8}) {
      GemmPlan plan{};
      plan.task = task;
      plan.compute_teams = 29;
      plan.communication_teams = 5;
      plan.workspace.xcds = xcds;
      std::set<int> positions, channels;
      for (int team = 0; team < 34; ++team) {
        const TeamRole role = plan.role_of(team);
        CHECK((role.position < 0) != (role.channel < 0));
        positions.insert(role.position);
        channels.insert(role.channel);
      }
      CHECK(std::pair(positions.size(), *positions.rbegin()) == std::pair(std::size_t{30}, 28));
      CHECK(std::pair(channels.size(), *channels.rbegin()) == std::pair(std::size_t{6}, 4));
      CHECK((plan.role_of(0).channel == 0) == (task == KernelTask::GatherA));
    }
  }
}

}  // namespace TileOrders
