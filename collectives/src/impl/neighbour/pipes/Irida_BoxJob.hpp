#pragma once

// The plain data from which kernels run a Redistribution.
//
// A *transfer* is the part of one rank's box that another rank gets, with the components as further
// dimensions. A tile is a smaller box in it, which extends along three of the dimensions. Those are
// chosen so that it has long rows in both the source and the target.

#include <impl/copy/Irida_CellCopies.hpp>
#include <impl/neighbour/pipes/Irida_Pipe.hpp>

namespace Irida::Impl {

struct TransferDimension {
  /// Stands for a dimension that the fields lack, where a transfer would have fewer than three.
  static constexpr int absent = max_view_rank;

  std::int64_t extent;
  std::int64_t source_origin;  ///< where the transfer starts in the source's field
  std::int64_t target_origin;
  std::int64_t message_stride;  ///< in elements, in a message through MPI
  std::uint32_t tile_extent;
  std::uint32_t tiles;
  int number;  ///< among the fields' dimensions, axes first
};

struct BoxTransfer {
  TransferDimension dimensions[max_view_rank + 3];  ///< the target's fastest first
  int dimension_count;

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t tile_elements() const {
    return std::int64_t{dimensions[0].tile_extent} * dimensions[1].tile_extent *
           dimensions[2].tile_extent;
  }
};

/// A stream with what its tiles usually need, so that a GPU has that at hand in shared memory.
struct BoxStream : Stream {
  TransferDimension tiled[3];  ///< the first three of its transfer's dimensions
  int dimension_count;
  int transfer;
  /// Through MPI: a Signal for the signature, and then the elements. Otherwise null.
  std::byte* message;
  bool is_outgoing;
};

struct BoxArray {
  std::byte* data;
  std::int64_t stride[max_view_rank + 1];  ///< by TransferDimension::number
};

/// A Job of Irida_Pipe.hpp. The local streams are this rank's transfer to itself, or the copies
/// between its fields and the messages through MPI.
struct BoxJob {
  static constexpr bool uses_offers = true;
  using Stream = BoxStream;

  Workspace workspace;
  CallId call_id;
  const BoxTransfer* transfers;
  const Stream* stream_tables[3];  ///< by Role
  int stream_counts[3];
  int element_bytes;
  bool target_is_symmetric;
  BoxArray source;
  BoxArray target;

  KOKKOS_FORCEINLINE_FUNCTION CallId call(Role) const { return call_id; }
  KOKKOS_FORCEINLINE_FUNCTION int streams(Role role) const {
    return stream_counts[static_cast<int>(role)];
  }
  KOKKOS_FORCEINLINE_FUNCTION Order order() const { return Order::LastFastest; }

  KOKKOS_FORCEINLINE_FUNCTION Stream stream(Role role, int number) const {
    Stream result = stream_tables[static_cast<int>(role)][number];
    if (role == Role::Receive && target_is_symmetric) result.tile_step = result.tiles;
    return result;
  }

  KOKKOS_FORCEINLINE_FUNCTION void describe_target(Offer& offer) const {
    offer.offset = Offer::none;
    if (!target_is_symmetric) return;
    offer.offset = static_cast<std::int64_t>(address_of(target.data) - address_of(workspace.base));
    for (int d = 0; d <= max_view_rank; ++d) offer.stride[d] = target.stride[d];
  }

  struct Tile {
    BoxCopy box;

    KOKKOS_FORCEINLINE_FUNCTION std::int64_t bytes() const {
      return box.extent[0] * box.extent[1] * box.extent[2] * box.cell_bytes;
    }
  };

  template <bool Interleaved>
  KOKKOS_FORCEINLINE_FUNCTION void copy(Workers<Interleaved> workers, const Tile& tile) const {
    BoxCopy box = tile.box;
    box.to.list = box.from.list = nullptr;  // so that the compiler leaves out the code for lists
    copy_cells<8>(workers, box);
  }

  /// For the first tile of a message through MPI, this also writes or checks the signature.
  KOKKOS_FORCEINLINE_FUNCTION Tile tile(Role role, const Cursor<Stream>& cursor) const {
    if (role == Role::Receive && target_is_symmetric) return {};  // the sender has moved it
    const Stream& stream = cursor.stream;

    const bool packs = stream.message != nullptr && stream.is_outgoing;
    const bool unpacks = stream.message != nullptr && !stream.is_outgoing;
    const bool is_direct = cursor.is_direct;
    if (stream.message != nullptr && cursor.tile == 0) {
      std::uint64_t& signature = reinterpret_cast<Signal*>(stream.message)->signature;
      if (packs) signature = call_id.signature;
      if (unpacks) Channel(workspace, 0, call_id).agrees(stream.other, signature);
    }

    // Where the tile lies in the fields, or in the message. Then a record may replace either.
    CellLayout from{unpacks ? stream.message + sizeof(Signal) : source.data, {}, nullptr};
    CellLayout to{packs ? stream.message + sizeof(Signal) : target.data, {}, nullptr};
    if (is_direct)
      to.data = Channel(workspace, 0, call_id)
                    .on(stream.other, add_bytes(workspace.base, stream.sender->offer.offset));
    std::int32_t extent[3];
    auto rest = static_cast<std::uint32_t>(cursor.tile);
    const auto step_along = [&](const TransferDimension& d, std::int64_t& to_stride,
                                std::int64_t& from_stride) {
      const std::int64_t start = std::int64_t{rest % d.tiles} * d.tile_extent;
      rest /= d.tiles;
      from_stride = source.stride[d.number];
      to_stride = target.stride[d.number];
      if (is_direct) to_stride = Arch::opaque(stream.sender->offer.stride[d.number]);
      if (unpacks) from_stride = d.message_stride * element_bytes;
      if (packs) to_stride = d.message_stride * element_bytes;
      from.data = add_bytes(from.data, (start + (unpacks ? 0 : d.source_origin)) * from_stride);
      to.data = add_bytes(to.data, (start + (packs ? 0 : d.target_origin)) * to_stride);
      return static_cast<std::int32_t>(min<std::int64_t>(d.tile_extent, d.extent - start));
    };
    IRIDA_IMPL_UNROLL(3)
    for (int axis = 2; axis >= 0; --axis)
      extent[axis] = step_along(stream.tiled[2 - axis], to.stride[axis], from.stride[axis]);
    IRIDA_IMPL_UNROLL(1)
    for (int d = 3; d < stream.dimension_count; ++d) {
      std::int64_t unused = 0;
      std::int64_t also_unused = 0;
      step_along(transfers[stream.transfer].dimensions[d], unused, also_unused);
    }
    from.is_used_once = to.is_used_once = true;  // unlike a pipe, which should stay in the cache
    const std::int64_t row_bytes = std::int64_t{extent[2]} * element_bytes;
    if (role != Role::Local && !is_direct) {
      const CellLayout record{reinterpret_cast<std::byte*>(cursor.record + 1),
                              {row_bytes * extent[1], row_bytes, element_bytes},
                              nullptr};
      if (role == Role::Send) to = record;
      if (role == Role::Receive) from = record;
    }

    return {{to, from, {extent[0], extent[1], extent[2]}, element_bytes}};
  }
};

}  // namespace Irida::Impl
