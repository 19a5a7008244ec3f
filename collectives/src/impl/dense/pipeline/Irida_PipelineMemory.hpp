#pragma once

#include <impl/dense/pipeline/Irida_Combining.hpp>
#include <impl/internode/Irida_OrderedTask.hpp>

#include <deque>
#include <memory>
#include <vector>

namespace Irida::Impl {

/// What a context keeps for the pipeline. Making it involves no other rank, and may throw
/// OutOfMemory.
struct PipelineMemory : ContextExtension {
  /// The tiles that a rank has in flight: one is being packed, one is on its way to be combined,
  /// and one is on its way back.
  static constexpr int depth = 3;

  explicit PipelineMemory(ContextState& state);

  /// The most that the relayed parts of a tile may add up to. A tile's shares are rounded up.
  std::int64_t max_relayed_bytes() const { return buffer_bytes + buffer_bytes / 8; }
  std::byte* relay_scratch(int tile) const;
  std::shared_ptr<CombiningTransport> make_transport(ContextState& state, int tile) const;

  std::int64_t buffer_bytes;  ///< of each send buffer, each receive buffer, and the scratch buffer
  /// A send buffer and a receive buffer for each tile in flight. The two are the same unless MPI
  /// takes GPU memory.
  Buffer for_mpi, on_host;
  Buffer scratch;  ///< for packing what passes between peers
  Buffer relays;   ///< empty if there are too few ranks for them

  // One each for each tile in flight.
  std::vector<std::shared_ptr<CombiningTransport>> transports;
  std::deque<OrderedTask> tasks;

  /// For uneven blocks: by rank, the place in a buffer of its block of the input, and the output.
  std::vector<int> in_places, out_places;
};

}  // namespace Irida::Impl
