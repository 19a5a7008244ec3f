#pragma once

// The plain data from which kernels send and receive. A message is a View's elements, numbered in
// the order that suits the sender, and a tile is a run of those.

#include <impl/copy/Irida_StridedCopy.hpp>
#include <impl/neighbour/pipes/Irida_Pipe.hpp>

namespace Irida::Impl {

struct MessageSide {
  StridedArray<max_view_rank> array;
  bool is_dense[2];  ///< in each Order
  Order order;       ///< not for a receive, which takes it from the records
  CallId call;
  Stream first;  ///< the other streams' pipes follow this one's
  std::int64_t pipe_pitch;
  std::int64_t tile_elements;
  int streams = 0;
};

/// A Job of Irida_Pipe.hpp. The local side is a copy between a View and a buffer for MPI.
struct MessageJob {
  static constexpr bool uses_offers = false;
  using Stream = Impl::Stream;

  Workspace workspace;
  MessageSide sides[3];  ///< by Role
  std::byte* buffer;
  bool packs;  ///< the local copy goes to the buffer

  KOKKOS_FORCEINLINE_FUNCTION const MessageSide& side(Role role) const {
    return sides[static_cast<int>(role)];
  }
  KOKKOS_FORCEINLINE_FUNCTION CallId call(Role role) const { return side(role).call; }
  KOKKOS_FORCEINLINE_FUNCTION int streams(Role role) const { return side(role).streams; }
  KOKKOS_FORCEINLINE_FUNCTION Order order() const { return side(Role::Send).order; }

  KOKKOS_FORCEINLINE_FUNCTION Stream stream(Role role, int number) const {
    Stream result = side(role).first;
    result.sender = add_bytes(result.sender, number * side(role).pipe_pitch);
    result.receiver = add_bytes(result.receiver, number * side(role).pipe_pitch);
    result.first_tile = number;
    return result;
  }

  struct Tile {
    Role role;
    Order order;
    std::int64_t first;
    std::int64_t length;
    std::int64_t element_bytes;
    std::byte* packed;

    KOKKOS_FORCEINLINE_FUNCTION std::int64_t bytes() const { return length * element_bytes; }
  };

  KOKKOS_FORCEINLINE_FUNCTION Tile tile(Role role, const Cursor<Stream>& cursor) const {
    const MessageSide& mine = side(role);
    const std::int64_t first = cursor.tile * mine.tile_elements;
    const std::int64_t size = mine.array.element_bytes;
    return {role,
            role == Role::Local ? mine.order : cursor.order,
            first,
            min(mine.tile_elements, mine.array.size() - first),
            size,
            role == Role::Local ? buffer + first * size
                                : reinterpret_cast<std::byte*>(cursor.record + 1)};
  }

  template <bool Interleaved>
  KOKKOS_FORCEINLINE_FUNCTION void copy(Workers<Interleaved> workers, const Tile& tile) const {
    const MessageSide& mine = side(tile.role);
    copy_piece(workers, mine.array, mine.is_dense[static_cast<int>(tile.order)], tile.order,
               {mine.array.data, tile.first, tile.length}, tile.packed,
               tile.role == Role::Send || (tile.role == Role::Local && packs));
  }
};

}  // namespace Irida::Impl
