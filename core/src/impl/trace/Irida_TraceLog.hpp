#pragma once

// The memory in which a rank's kernels record spans.

#include <cstdint>

namespace Irida::Impl {

/// The names that users and host-level calls add are numbered after these.
enum class SpanName : std::int32_t { Compute, Transfer, Wait };

struct TraceMark {
  static constexpr std::int32_t no_peer = -1;
  static constexpr std::int32_t calling_thread = -1;  ///< the `team` of a host-level call

  std::uint64_t nanoseconds;
  std::int64_t bytes;
  std::int32_t team;
  std::int32_t peer;
  SpanName name;
  std::int32_t ends;
};

/// `capacity` TraceMarks follow.
struct alignas(sizeof(TraceMark)) TraceLog {
  std::uint64_t marks;  ///< also counts those that found no room
  std::uint64_t capacity;
  std::uint64_t gpu_clock_khz;
};

}  // namespace Irida::Impl
