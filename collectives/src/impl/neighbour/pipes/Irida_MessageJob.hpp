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

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void copy(const Team& team, int track, Role role,
                                        const Cursor& cursor) const {
    const MessageSide& mine = side(role);
    const StridedArray<max_view_rank>& array = mine.array;
    const std::int64_t first = cursor.tile * mine.tile_elements;
    const Piece piece{array.data, first, min(mine.tile_elements, array.size() - first)};
    if (piece.length == 0) return;
    const Order numbering = role == Role::Receive ? cursor.record->order : mine.order;
    std::byte* packed = role == Role::Local ? buffer + first * array.element_bytes
                                            : reinterpret_cast<std::byte*>(cursor.record + 1);
    begin_span(workspace.status_page, team, track, SpanName::Transfer, cursor.stream.rank,
               piece.length * array.element_bytes);
    copy_piece(workers_of(team), array, mine.is_dense[static_cast<int>(numbering)], numbering,
               piece, packed, role == Role::Send || (role == Role::Local && packs));
    end_span(workspace.status_page, team, track, SpanName::Transfer);
  }
};

}  // namespace Irida::Impl
