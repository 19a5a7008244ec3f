#pragma once

// The plain data from which kernels run a Halo or an Exchange.
//
// A link joins the cells that this rank exports to a neighbour with those that it imports from
// there. It has one message in each direction. Both ends cut it into the same number of chunks,
// which teams copy independently. A link with few cells and many components, as in a slab
// decomposition, is cut along the components too. A message starts with a Signal for each chunk,
// and then come the cells.

#include <impl/neighbour/Irida_FieldCopies.hpp>
#include <impl/neighbour/Irida_Signal.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// One direction of a chunk.
struct ChunkCells {
  Cells cells;  ///< of the whole link
  CellPart part;
};

struct Chunk {
  ChunkCells exports;
  ChunkCells imports;
  std::byte* outbox = nullptr;    ///< the link's message to the neighbour
  std::byte* inbox = nullptr;     ///< and the one from there
  std::int64_t parity_bytes = 0;  ///< from the message of even calls to that of odd ones, if any
  std::int32_t signal;            ///< the index of this chunk's Signal
  std::int32_t signals;           ///< how many the message has
  std::int32_t rank;              ///< the neighbour
  std::int32_t other;             ///< its index among the peers, or ~rank if it is no peer
  ComponentShare share = {};

  KOKKOS_FORCEINLINE_FUNCTION Signal& signal_in(std::byte* message, std::uint64_t call) const {
    return reinterpret_cast<Signal*>(message + (call & 1) * parity_bytes)[signal];
  }
  KOKKOS_FORCEINLINE_FUNCTION std::byte* cells_in(std::byte* message, std::uint64_t call) const {
    return message + (call & 1) * parity_bytes + signals * sizeof(Signal);
  }
};

/// An owned cell into which a scatter reduces. Its sources end where the next target's begin.
struct ReduceTarget {
  std::int64_t index[3];
  std::int64_t first_source;
};

struct ReduceSource {
  std::int32_t chunk;  ///< any chunk of the link whose inbox holds the value
  std::int32_t cell;   ///< among the link's exports
};

/// The argument of the kernels.
struct GhostJob {
  Workspace workspace;  ///< among the peers; only for its waits
  CallId call;
  const Chunk* chunks;  ///< those to other ranks, and then those to this one
  const std::int64_t* indices;
  std::uint64_t* sent;  ///< how many calls each chunk to another rank has sent
  /// In a call that uses packets, `sent` counts only such calls, and this the others. Otherwise
  /// null.
  const std::uint64_t* sent_without_packets;
  const ReduceTarget* targets;
  const ReduceSource* sources;
  std::int64_t target_count;
  int remote_chunks;
  int own_chunks;
  bool scatters;
  bool sends;  ///< this and the next two say which parts of the call a kernel does
  bool signals;
  bool receives;
  FieldTable table;
};

}  // namespace Irida::Impl
