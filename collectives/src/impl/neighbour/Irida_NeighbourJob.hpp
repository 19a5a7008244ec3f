#pragma once

// The plain data from which kernels run a Halo or an Exchange.
//
// A link joins the cells that this rank exports to a neighbour with those that it imports from
// there. It has one message in each direction. Both ends cut it into the same number of chunks,
// which teams copy independently. A link with few cells and many components, as in a slab
// decomposition, is cut along the components too. A message starts with a Signal for each chunk;
// then come the cells of the first field, those of the second, and so on.

#include <impl/runtime/Irida_Channel.hpp>
#include <impl/util/Irida_Arithmetic.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

inline constexpr int max_fields = 24;
inline constexpr std::int64_t max_cell_element_bytes = 32 << 10;

/// A box of cells, numbered with the last axis fastest; or a list of indices along that axis.
struct Cells {
  static constexpr std::int64_t box = -1;

  std::int64_t origin[3];
  std::int32_t extent[3];
  std::int64_t list;  ///< where the list starts in the plan's indices, or `box`

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t count() const {
    return std::int64_t{extent[0]} * extent[1] * extent[2];
  }
};

/// How many dimensions the fields of a call may have between their fastest and their slowest
/// dimension of components, after merging.
inline constexpr int max_middle_dimensions = 48;

/// A user's View as kernels see it. Its axes are in the plan's order, and its component dimensions
/// are merged where they can be. Usually that leaves at most two, whose strides are here, the
/// faster first. Any between those are in the job. Strides are in bytes.
struct Field {
  std::byte* data;
  std::int64_t stride[3];
  std::int64_t component_stride[2];
  std::int32_t fast_components;  ///< the extent of the fastest
  std::int32_t components;
  std::uint16_t element_bytes;
  std::uint8_t first_middle;  ///< this and the next give its part of the job's middle dimensions
  std::uint8_t last_middle;
  std::int32_t bytes_before;  ///< the size of one cell of all the job's earlier fields together
};

/// Says that a chunk has arrived. `flag` is the number of the call on this plan.
struct alignas(64) Signal {
  std::uint64_t flag;
  std::uint64_t signature;
};

/// One direction of a chunk: cells `first` to `last` of its link's.
struct ChunkCells {
  Cells cells;  ///< of the whole link
  std::int32_t first;
  std::int32_t last;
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
  std::int32_t part = 0;  ///< it takes this one of `parts` equal shares of each field's components
  std::int32_t parts = 1;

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
struct NeighbourJob {
  Workspace workspace;  ///< among the peers; only for its waits
  CallId call;
  const Chunk* chunks;  ///< those to other ranks, and then those to this one
  const std::int64_t* indices;
  std::uint64_t* sent;  ///< how many calls each chunk to another rank has sent
  const ReduceTarget* targets;
  const ReduceSource* sources;
  std::int64_t target_count;
  int remote_chunks;
  int own_chunks;
  int field_count;
  int cell_bytes;  ///< of all fields
  bool scatters;
  bool sends;  ///< this and the next say which half of the call a kernel does
  bool receives;
  bool components_fastest;  ///< in a message; else each component of all cells lies together
  Field fields[max_fields];
  std::int64_t middle_stride[max_middle_dimensions];
  std::int32_t middle_extent[max_middle_dimensions];

  /// Where a component of the field's first cell is.
  KOKKOS_FORCEINLINE_FUNCTION std::byte* component(const Field& field, int index) const {
    if (index < field.fast_components) return field.data + index * field.component_stride[0];
    std::byte* at = field.data + index % field.fast_components * field.component_stride[0];
    index /= field.fast_components;
    IRIDA_IMPL_UNROLL(1)
    for (int d = field.first_middle; d < field.last_middle; ++d) {
      at += index % middle_extent[d] * middle_stride[d];
      index /= middle_extent[d];
    }
    return at + index * field.component_stride[1];
  }
};

/// The room that `cells` cells of the first `fields` fields take in a message, given the size of
/// one cell of those. Each field starts at a multiple of 16 bytes. Rounding the cells up to 16
/// ensures that, and so does padding each field; this takes whichever wastes less.
KOKKOS_FORCEINLINE_FUNCTION std::int64_t packed_bytes(std::int64_t cells, std::int64_t cell_bytes,
                                                      int fields) {
  return min(align_up(cells, 16) * cell_bytes, align_up(cells * cell_bytes, 16) + 16 * fields);
}

/// Where one component of a field lies in a message.
struct PackedComponent {
  std::byte* data;
  std::int64_t pitch;  ///< between cells
  std::int64_t component_pitch;
};

KOKKOS_FORCEINLINE_FUNCTION PackedComponent packed_component(const NeighbourJob& job, int f,
                                                             int component, const Cells& cells,
                                                             std::byte* packed) {
  const Field& field = job.fields[f];
  const std::int64_t size = field.element_bytes;
  const std::int64_t count = cells.count();
  const std::int64_t pitch = job.components_fastest ? field.components * size : size;
  const std::int64_t component_pitch = job.components_fastest ? size : size * count;
  return {packed + packed_bytes(count, field.bytes_before, f) + component * component_pitch, pitch,
          component_pitch};
}

}  // namespace Irida::Impl
