#pragma once

#include <cstddef>

namespace Irida {

/// The collectives, for choose_config().
enum class Collective {
  Barrier,
  AllReduce,
  Reduce,
  ReduceScatter,
  AllGather,
  AllToAll,
  AllToAllV,
  Broadcast,
  Gather,
  Scatter,
  InclusiveScan,
  ExclusiveScan,
  AllGatherV,
  GatherV,
  ScatterV
};

/// Every collective takes Auto and OneShot. reduce and broadcast also take TwoShot, and all_reduce
/// takes every algorithm.
enum class Algorithm {
  Auto,     ///< OneShot or TwoShot, by size, rank count and back end
  OneShot,  ///< each receiver reads all the inputs that it needs
  TwoShot,  ///< each rank makes a share of the result, and hands it to the others
  Ring,     ///< reduce-scatter, then all-gather, around rings
  Atomic,   ///< each rank combines its input into the shares' owners with atomics
  Spinlock  ///< the same under a lock, for elements of any size
};

/// Which elements make up a rank's share in TwoShot.
enum class Ownership {
  Block,   ///< one contiguous part of each tile
  Strided  ///< stripes of at most 16 KiB, dealt in turn
};

/// All ranks must pass the same values, except for `teams`.
struct CollectiveConfig {
  Algorithm algorithm = Algorithm::Auto;
  /// The most teams to launch; 0 to choose. Never more than there are tiles, or than are resident.
  int teams = 0;
  /// How much of each rank's block a team takes at a time; 0 to choose. It is rounded to whole
  /// elements, and limited by the workspace.
  std::size_t tile_bytes = 0;
  Ownership ownership = Ownership::Block;
  /// How many different orders of the ranks Ring uses, one for each tile in turn.
  int rings = 1;
};

/// The name of the function, as in "all_reduce", or "unknown" for a value that is no enumerator.
/// Like the next, it neither throws nor blocks.
const char* to_string(Collective collective);
/// The name of the algorithm, as in "two_shot", or "unknown".
const char* to_string(Algorithm algorithm);

}  // namespace Irida
