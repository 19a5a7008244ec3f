#pragma once

// The queue through which the threads of a kernel hand requests to the progress thread.
//
// It is a ring of slots in host memory. A thread draws a ticket, which names a slot and a lap, and
// waits until the ticket of the lap before has left that slot. It fills the slot, posts it with a
// release, acquires the answer, reads that, and leaves. The progress thread takes the slots in the
// order of the tickets, and answers them in any order.
//
// Only the requesters update the tickets and the turns, which are in their own processor's memory.
// Each flag in a slot has one writer and only grows. So the link to the host needs no atomics.

#include <impl/remote/Irida_Access.hpp>
#include <impl/sync/Irida_Wait.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

struct alignas(64) AccessSlot {
  Access access;
  std::uint64_t posted;  ///< this and the next count laps
  std::uint64_t answered;
};

/// What a slot of a queue for copies has besides.
struct alignas(256) BulkSlot {
  static constexpr std::int64_t head_bytes = 256;
  static constexpr std::int64_t max_bytes = 256 << 10;

  /// A get, a put, or a get and then a put of the same bytes.
  BulkAccess accesses[2];
  int count;
  /// If this is not null, MPI reads or writes the bytes there, and there may be more than
  /// max_bytes.
  std::byte* unstaged;
  alignas(256) std::byte head[head_bytes];  ///< for the progress thread, which sends it with `data`
  std::byte data[max_bytes];
};

/// The addresses are those for one processor.
struct AccessQueue {
  std::uint64_t* tickets = nullptr;  ///< how many have been drawn
  std::uint64_t* turns = nullptr;    ///< for each slot, how many laps have left it
  AccessSlot* slots = nullptr;
  BulkSlot* bulk_slots = nullptr;  ///< null unless it is a queue for copies
  int shift = 0;                   ///< it has 2 to this power of slots
};

/// One request's claim on a slot.
class AccessTicket {
 public:
  KOKKOS_FORCEINLINE_FUNCTION AccessTicket(const AccessQueue& queue, std::uint64_t number)
      : m_queue(&queue), m_number(number) {}

  KOKKOS_FORCEINLINE_FUNCTION static AccessTicket draw(const AccessQueue& queue) {
    return {queue, Arch::fetch<AtomicOp::Add>(queue.tickets, std::uint64_t{1}, MemoryOrder::Relaxed,
                                              MemoryScope::System)};
  }

  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t number() const { return m_number; }
  KOKKOS_FORCEINLINE_FUNCTION Access& access() const { return slot().access; }
  KOKKOS_FORCEINLINE_FUNCTION BulkSlot& bulk() const { return m_queue->bulk_slots[index()]; }

  // The requester's steps, in their order. The two tests acquire if they return true.
  KOKKOS_FORCEINLINE_FUNCTION bool has_turn() const { return reaches(turn(), lap()); }
  KOKKOS_FORCEINLINE_FUNCTION void post() const { store_release(slot().posted, lap() + 1); }
  KOKKOS_FORCEINLINE_FUNCTION bool is_answered() const {
    return reaches(slot().answered, lap() + 1);
  }
  KOKKOS_FORCEINLINE_FUNCTION void leave() const { store_release(turn(), lap() + 1); }

  // The progress thread's.
  bool is_posted() const { return reaches(slot().posted, lap() + 1); }
  void answer() const { store_release(slot().answered, lap() + 1); }

 private:
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t lap() const { return m_number >> m_queue->shift; }
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t index() const {
    return m_number - (lap() << m_queue->shift);
  }
  KOKKOS_FORCEINLINE_FUNCTION AccessSlot& slot() const { return m_queue->slots[index()]; }
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t& turn() const { return m_queue->turns[index()]; }

  KOKKOS_FORCEINLINE_FUNCTION static bool reaches(const std::uint64_t& flag, std::uint64_t wanted) {
    if (poll_flag(&flag) < wanted) return false;
    acquire_after_polling();
    return true;
  }

  const AccessQueue* m_queue;
  std::uint64_t m_number;
};

}  // namespace Irida::Impl
