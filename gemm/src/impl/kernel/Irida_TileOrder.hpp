#pragma once

// The order in which the tiles of a product are computed. Teams take them in rounds, one tile each.

#include <impl/Irida_Matrix.hpp>
#include <impl/runtime/Irida_Channel.hpp>

#include <cstdint>

namespace Irida::Impl {

struct TileOrder {
  std::int64_t rows;
  std::int64_t columns;
  int tile_rows;
  int tile_columns;
  int down;    ///< tiles in a column
  int across;  ///< tiles in a row
  /// This many rows of tiles are taken together, column by column, so that a round reads few rows
  /// of A and few columns of B.
  int group;
  /// The rows of tiles are divided into this many runs, from which they are taken in turn. With one
  /// run for each rank's block, every round has tiles for all ranks.
  int runs;
  /// The tile that comes first. Ranks that do not wait for each other's tiles start apart.
  int start;

  KOKKOS_FORCEINLINE_FUNCTION int count() const { return down * across; }

  KOKKOS_FORCEINLINE_FUNCTION Rectangle operator[](int number) const {
    number = wrap(number + start, count());
    const int group_top = number / (group * across) * group;
    const int height = min(group, down - group_top);
    const int in_group = number - group_top * across;
    const std::int64_t top =
        std::int64_t{part_of_team(group_top + in_group % height, down, runs)} * tile_rows;
    const std::int64_t left = std::int64_t{in_group / height} * tile_columns;
    return {top, left, min<std::int64_t>(tile_rows, rows - top),
            min<std::int64_t>(tile_columns, columns - left)};
  }

  /// How many of the first rows of each block tiles 0 to `number` may touch, if the product has
  /// `runs` blocks of `block_rows` rows and `start` is 0.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t rows_reached(int number, std::int64_t block_rows) const {
    if (down < runs) return block_rows;
    const int last = min((number / (group * across) + 1) * group, down) - 1;
    std::int64_t reached = 0;
    IRIDA_IMPL_UNROLL(1)
    for (int run = 0; run < runs; ++run) {
      // A run never starts before its block does.
      const std::int64_t end = part_of_team(run, down, runs) + last / runs + 1;
      reached = max(reached, end * tile_rows - run * block_rows);
    }
    return min(reached, block_rows);
  }
};

/// For `teams` teams, and a product that has rows and fewer than 2^30 tiles.
inline TileOrder make_tile_order(std::int64_t rows, std::int64_t columns, int tile_rows,
                                 int tile_columns, int teams, int runs) {
  const auto down = static_cast<int>(divide_up<std::int64_t>(rows, tile_rows));
  const auto across = static_cast<int>(divide_up<std::int64_t>(columns, tile_columns));
  // A round should cover about a square.
  int group = 1;
  while (group < down &&
         std::int64_t{group} * group * tile_rows < std::int64_t{teams} * tile_columns)
    ++group;
  // With whole turns of the runs in each group, tile t is always of run t % runs.
  group = min(round_up(divide_up(down, divide_up(down, group)), runs), down);
  return {rows, columns, tile_rows, tile_columns, down, across, group, runs, 0};
}

}  // namespace Irida::Impl
