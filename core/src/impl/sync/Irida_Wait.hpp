#pragma once

// Bounded waits, and posting failures from kernels.

#include <impl/backend/Irida_Backend.hpp>
#include <impl/heap/Irida_Handles.hpp>

#include <cstdint>

namespace Irida::Impl {

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T* pointer_here(const HostDevicePointer<T>& pointers) {
  return Arch::on_device ? pointers.device : pointers.host;
}

KOKKOS_FORCEINLINE_FUNCTION RankStatus& status_of(const StatusPageHandle& status_page, int index) {
  return reinterpret_cast<RankStatus*>(pointer_here(status_page.header) + 1)[index];
}

KOKKOS_FORCEINLINE_FUNCTION std::uint64_t load_relaxed(const std::uint64_t& word) {
  return Arch::load(&word, MemoryOrder::Relaxed, MemoryScope::System);
}

KOKKOS_FORCEINLINE_FUNCTION void store_release(std::uint64_t& word, std::uint64_t value) {
  Arch::store(&word, value, MemoryOrder::Release, MemoryScope::System);
}

/// On a GPU a null status page faults by itself, and an abort would cost every kernel a stack.
KOKKOS_FORCEINLINE_FUNCTION void require_status_page(
    [[maybe_unused]] const StatusPageHandle& status_page) {
  KOKKOS_IF_ON_HOST((if (status_page.header.host == nullptr) Kokkos::abort(
                         "Irida: a default-constructed DeviceContext or TeamWorkspace was used");))
}

/// Keeps the first failure of this rank, and says whether this was it. Only the rank's own threads
/// compete for the slot, so the claim is atomic even over a link without atomics.
KOKKOS_INLINE_FUNCTION bool post(FailureRecord& slot, const Failure& failure) {
  if (load_relaxed(slot.state) != FailureRecord::empty ||
      Arch::compare_exchange(&slot.state, FailureRecord::empty, FailureRecord::claimed,
                             MemoryOrder::Acquire, MemoryScope::System) != FailureRecord::empty) {
    return false;
  }
  slot.failure = failure;
  store_release(slot.state, FailureRecord::filled);
  return true;
}

/// A failure after which the context still works.
KOKKOS_INLINE_FUNCTION void post_access_failure(const StatusPageHandle& status_page,
                                                const Failure& failure) {
  post(status_of(status_page, status_page.index).access, failure);
}

/// A failure that ends the context on all peers, and cuts their waits short.
KOKKOS_INLINE_FUNCTION void post_fatal_failure(const StatusPageHandle& status_page,
                                               const Failure& failure) {
  // Whoever sees `broken` must find a failure that is whole, so only its writer sets it.
  if (post(status_of(status_page, status_page.index).fatal, failure))
    store_release(pointer_here(status_page.header)->broken, 1);
}

enum class Outcome { Arrived, TimedOut, Abandoned, WillNotArrive };

/// Polls until `arrived()`. Now and then it gives up instead: when the time-out has passed, the
/// context is broken, or `will_not_arrive()`.
template <class Arrived, class WillNotArrive>
KOKKOS_FORCEINLINE_FUNCTION Outcome poll(const StatusPageHandle& status_page,
                                         const Arrived& arrived,
                                         const WillNotArrive& will_not_arrive) {
  std::uint64_t began = 0;
  Outcome verdict = Outcome::Arrived;
  for (std::uint64_t polls = 1;; ++polls) {
    if (arrived()) return Outcome::Arrived;
    // A verdict stands only after one more poll: this thread may have been stopped meanwhile.
    if (verdict != Outcome::Arrived) return verdict;
    Arch::pause(polls);
    if (polls % Arch::polls_per_check != 0) [[likely]]
      continue;

    const RankStatus& mine = status_of(status_page, status_page.index);
    const std::uint64_t now = Arch::nanoseconds(mine.gpu_clock_khz);
    if (began == 0) began = now;
    if (will_not_arrive()) {
      verdict = Outcome::WillNotArrive;
    } else if (load_relaxed(pointer_here(status_page.header)->broken) != 0) {
      verdict = Outcome::Abandoned;
    } else if (mine.timeout_nanoseconds != 0 && now > began + mine.timeout_nanoseconds) {
      verdict = Outcome::TimedOut;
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
