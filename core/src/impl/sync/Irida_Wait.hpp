#pragma once

// Bounded waits, and posting failures from kernels.

#include <impl/backend/Irida_Backend.hpp>
#include <impl/heap/Irida_Handles.hpp>

#include <cstdint>

namespace Irida::Impl {

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T* here(const Dual<T>& pointers) {
  return Arch::on_device ? pointers.device : pointers.host;
}

KOKKOS_FORCEINLINE_FUNCTION RankStatus& status_of(const BoardHandle& board, int index) {
  return reinterpret_cast<RankStatus*>(here(board.header) + 1)[index];
}

KOKKOS_FORCEINLINE_FUNCTION std::uint64_t peek(const std::uint64_t& word) {
  return Arch::load(&word, MemoryOrder::Relaxed, MemoryScope::System);
}

KOKKOS_FORCEINLINE_FUNCTION void publish(std::uint64_t& word, std::uint64_t value) {
  Arch::store(&word, value, MemoryOrder::Release, MemoryScope::System);
}

/// On a GPU a null board faults by itself, and an abort would cost every kernel a stack.
KOKKOS_FORCEINLINE_FUNCTION void require_board([[maybe_unused]] const BoardHandle& board) {
  KOKKOS_IF_ON_HOST((if (board.header.host == nullptr) Kokkos::abort(
                         "Irida: a default-constructed DeviceContext or TeamWorkspace was used");))
}

/// Keeps the first failure of this rank, and says whether this was it. Only the rank's own threads
/// compete for the slot, so the claim is atomic even over a link without atomics.
KOKKOS_INLINE_FUNCTION bool post(FailureSlot& slot, const Failure& failure) {
  if (peek(slot.state) != FailureSlot::empty ||
      Arch::compare_exchange(&slot.state, FailureSlot::empty, FailureSlot::claimed,
                             MemoryOrder::Acquire, MemoryScope::System) != FailureSlot::empty) {
    return false;
  }
  slot.failure = failure;
  publish(slot.state, FailureSlot::filled);
  return true;
}

/// A failure after which the context still works.
KOKKOS_INLINE_FUNCTION void post_access_failure(const BoardHandle& board, const Failure& failure) {
  post(status_of(board, board.index).access, failure);
}

/// A failure that ends the context on all peers, and cuts their waits short.
KOKKOS_INLINE_FUNCTION void post_fatal_failure(const BoardHandle& board, const Failure& failure) {
  // Whoever sees `broken` must find a failure that is whole, so only its writer sets it.
  if (post(status_of(board, board.index).fatal, failure)) publish(here(board.header)->broken, 1);
}

enum class Outcome { Arrived, TimedOut, Abandoned, Hopeless };

/// Polls until `arrived()`. Now and then it gives up instead: when the time-out has passed, the
/// context is broken, or `hopeless()`.
template <class Arrived, class Hopeless>
KOKKOS_FORCEINLINE_FUNCTION Outcome poll(const BoardHandle& board, const Arrived& arrived,
                                         const Hopeless& hopeless) {
  std::uint64_t began = 0;
  Outcome verdict = Outcome::Arrived;
  for (std::uint64_t polls = 1;; ++polls) {
    if (arrived()) return Outcome::Arrived;
    // A verdict stands only after one more poll: this thread may have been stopped meanwhile.
    if (verdict != Outcome::Arrived) return verdict;
    Arch::pause(polls);
    if (polls % Arch::polls_per_check != 0) [[likely]]
      continue;

    const RankStatus& mine = status_of(board, board.index);
    const std::uint64_t now = Arch::nanoseconds(mine.gpu_clock_khz);
    if (began == 0) began = now;
    if (hopeless()) {
      verdict = Outcome::Hopeless;
    } else if (peek(here(board.header)->broken) != 0) {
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
