#pragma once

// From an address in this rank's heap to the same place in a peer's.

#include <impl/heap/Irida_Handles.hpp>
#include <impl/sync/Irida_Wait.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// The offset to the heap of `rank`; PeerTable::unmapped for a rank that is out of range or not a
/// peer.
KOKKOS_FORCEINLINE_FUNCTION std::ptrdiff_t offset_to(const PeerTable& table, int rank) {
  if (static_cast<unsigned>(rank) >= static_cast<unsigned>(table.size)) return PeerTable::unmapped;
  return pointer_here(table.offsets)[rank];
}

/// Adds as integers, since pointer arithmetic may not lead from one mapping into another.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T* add_bytes(T* pointer, std::ptrdiff_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<T*>(reinterpret_cast<std::intptr_t>(pointer) + offset);
}

/// Whether `bytes` from `address` lie inside `region`.
KOKKOS_FORCEINLINE_FUNCTION bool contains(const Region& region, const void* address,
                                          std::size_t bytes) {
  const std::uintptr_t offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(region.data);
  return offset <= region.bytes && bytes <= region.bytes - offset;
}

}  // namespace Irida::Impl
