#pragma once

// How a rank tells a neighbour that a message, or a part of one, has arrived.

#include <impl/runtime/Irida_Channel.hpp>

#include <cstdint>

namespace Irida::Impl {

/// It lies in the receiver's memory, in front of the data. `flag` counts the calls on its link.
struct alignas(64) Signal {
  std::uint64_t flag;
  std::uint64_t signature;

  /// Releases all that the calling thread has written, or has waited for at a barrier.
  KOKKOS_FORCEINLINE_FUNCTION void post(std::uint64_t call, std::uint64_t call_signature) {
    signature = call_signature;
    store_release(flag, call);
  }

  /// Acquires the signal of `call`, and returns whether it came and is that of the same call.
  /// `other` is the sender's index among the peers, or ~rank if the message has come through MPI.
  KOKKOS_FORCEINLINE_FUNCTION bool await(const Channel& channel, int other,
                                         std::uint64_t call) const {
    const bool arrived = other < 0 || channel.await(other, call, [&] { return poll_flag(&flag); });
    acquire_after_polling();
    return arrived && channel.agrees(other, signature);
  }

  /// Whether await() would return at once.
  bool is_ready(const Channel& channel, int other, std::uint64_t call) const {
    return other < 0 || load_relaxed(flag) >= call || channel.was_refused_by(other);
  }
};

}  // namespace Irida::Impl
