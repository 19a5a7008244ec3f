#pragma once

// Turns what is on the status page into exceptions.

#include <impl/sync/Irida_StatusPage.hpp>

#include <span>
#include <string_view>

namespace Irida::Impl {

/// Throws the error for `failure`, which happened on the peer at `index`. `statuses` and `ranks`
/// hold each peer's status and rank, and `size` is the number of all ranks. `detail` is added to
/// the name of the call.
[[noreturn]] void throw_failure(const Failure& failure, std::span<const RankStatus> statuses,
                                std::span<const int> ranks, int index, int size,
                                std::string_view detail);

/// Throws the error for direct access to a rank that is out of range or not a peer.
[[noreturn]] void throw_unreachable(std::string_view function, int rank, int size);

}  // namespace Irida::Impl
