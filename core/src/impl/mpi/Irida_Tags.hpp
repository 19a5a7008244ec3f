#pragma once

// How the tags of a context's communicator are divided. MPI promises only those below 2^15.

namespace Irida::Impl {

/// Consecutive tags.
struct TagRange {
  int first;
  int count;

  constexpr int end() const { return first + count; }
  /// The tag for thing `number` of a sequence. The tags are used in turn.
  constexpr int operator[](unsigned long long number) const {
    return first + static_cast<int>(number % static_cast<unsigned>(count));
  }
};

namespace Tags {

inline constexpr int letter = 0;    ///< while a plan is made
inline constexpr int envelope = 1;  ///< this and the next are for send and receive
inline constexpr int payload = 2;
inline constexpr int counts = 3;          ///< of a collective with uneven blocks
inline constexpr int access_request = 4;  ///< of a DeviceContext
inline constexpr TagRange tiles{8, 8};  ///< one for each tile that a long collective has in flight
/// One each for each request of a DeviceContext that is in flight.
inline constexpr TagRange access_replies{tiles.end(), 256};
inline constexpr TagRange access_payloads{access_replies.end(), access_replies.count};
inline constexpr TagRange collectives{1024, 4096};
inline constexpr int farewell = 32767;
inline constexpr TagRange plans{collectives.end(), farewell - collectives.end()};

static_assert(access_payloads.end() <= collectives.first);

}  // namespace Tags
}  // namespace Irida::Impl
