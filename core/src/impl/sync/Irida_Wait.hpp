#pragma once

// Bounded waits, and posting failures from kernels.

#include <impl/backend/Irida_Backend.hpp>
#include <impl/heap/Irida_Handles.hpp>
#include <impl/sync/Irida_TimeOut.hpp>

#include <cstdint>

namespace Irida::Impl {

/// The address for the processor that runs this code.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T* pointer_here(const HostDevicePointer<T>& pointers) {
  return Arch::on_device ? pointers.device : pointers.host;
}

/// The status of the peer at `index`.
KOKKOS_FORCEINLINE_FUNCTION RankStatus& status_of(const StatusPageHandle& status_page, int index) {
  return reinterpret_cast<RankStatus*>(pointer_here(status_page.header) + 1)[index];
}

KOKKOS_FORCEINLINE_FUNCTION std::uint64_t load_relaxed(const std::uint64_t& word) {
  return Arch::load(&word, MemoryOrder::Relaxed, MemoryScope::System);
}

KOKKOS_FORCEINLINE_FUNCTION void store_release(std::uint64_t& word, std::uint64_t value) {
  Arch::store(&word, value, MemoryOrder::Release, MemoryScope::System);
}

/// Aborts host code that uses a default-constructed handle. On a GPU its null pointer faults
/// anyway, and a call to abort would make every kernel need a stack.
KOKKOS_FORCEINLINE_FUNCTION void require_status_page(
    [[maybe_unused]] const StatusPageHandle& status_page) {
  KOKKOS_IF_ON_HOST((if (status_page.header.host == nullptr) Kokkos::abort(
                         "Irida: a default-constructed DeviceContext or TeamWorkspace was used");))
}

/// Stores `failure` unless `record` already holds one, and returns whether it did. Only this rank's
/// own threads compete for the record, so the claim is atomic even over a link without atomics.
KOKKOS_INLINE_FUNCTION bool post(FailureRecord& record, const Failure& failure) {
  if (load_relaxed(record.state) != FailureRecord::empty ||
      Arch::compare_exchange(&record.state, FailureRecord::empty, FailureRecord::claimed,
                             MemoryOrder::Acquire, MemoryScope::System) != FailureRecord::empty) {
    return false;
  }
  record.failure = failure;
  store_release(record.state, FailureRecord::filled);
  return true;
}

/// Posts a failure after which the context still works.
KOKKOS_INLINE_FUNCTION void post_access_failure(const StatusPageHandle& status_page,
                                                const Failure& failure) {
  post(status_of(status_page, status_page.index).access, failure);
}

/// Posts a failure that breaks the context on all peers, and cuts their waits short.
KOKKOS_INLINE_FUNCTION void post_fatal_failure(const StatusPageHandle& status_page,
                                               const Failure& failure) {
  // A rank that sees `broken` must find a filled record, so only the thread that filled one sets
  // it.
  if (post(status_of(status_page, status_page.index).fatal, failure))
    store_release(pointer_here(status_page.header)->broken, 1);
}

/// How a wait ended. Abandoned means that the context is broken.
enum class Outcome { Arrived, TimedOut, Abandoned, WillNotArrive };

/// Polls until `arrived()` is true. Once in Arch::polls_per_check polls it looks for a reason to
/// give up: `will_not_arrive()` is true, the context is broken, or the time-out has passed. The
/// time-out counts from the first such check, so that a short wait never reads the clock.
template <class Arrived, class WillNotArrive>
KOKKOS_FORCEINLINE_FUNCTION Outcome poll(const StatusPageHandle& status_page,
                                         const Arrived& arrived,
                                         const WillNotArrive& will_not_arrive) {
  TimeOut time_out;
  Outcome reason_to_stop = Outcome::Arrived;  // there is none yet
  for (std::uint64_t polls = 1;; ++polls) {
    if (arrived()) return Outcome::Arrived;
    // Give up only after one more poll: this thread may have been descheduled since the last one.
    if (reason_to_stop != Outcome::Arrived) return reason_to_stop;
    Arch::pause(polls);
    if (polls % Arch::polls_per_check != 0) [[likely]]
      continue;

    const RankStatus& status = status_of(status_page, status_page.index);
    const bool timed_out =
        Arch::on_device ? time_out.has_passed_at_tick(load_relaxed(status.ticks))
                        : time_out.has_passed(Arch::nanoseconds(0), status.timeout_nanoseconds);
    if (will_not_arrive()) {
      // The last poll must see all that the other rank wrote before it left.
      if constexpr (!Arch::on_device) Arch::fence(MemoryOrder::Acquire, MemoryScope::System);
      reason_to_stop = Outcome::WillNotArrive;
    } else if (load_relaxed(pointer_here(status_page.header)->broken) != 0) {
      reason_to_stop = Outcome::Abandoned;
    } else if (timed_out) {
      reason_to_stop = Outcome::TimedOut;
    }
  }
}

/// Reads a flag in a wait. The last such read and acquire_after_polling() together acquire it.
KOKKOS_FORCEINLINE_FUNCTION std::uint64_t poll_flag(const std::uint64_t* flag) {
  return Arch::load(flag, Arch::poll_order, MemoryScope::System);
}

KOKKOS_FORCEINLINE_FUNCTION void acquire_after_polling() {
  if constexpr (Arch::poll_order == MemoryOrder::Relaxed)
    Arch::fence(MemoryOrder::Acquire, MemoryScope::System);
}

}  // namespace Irida::Impl
