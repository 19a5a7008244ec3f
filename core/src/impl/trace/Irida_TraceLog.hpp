#pragma once

// The memory in which a rank's kernels record spans.

#include <cstdint>

namespace Irida::Impl {

/// The names that users and host-level calls add are numbered after these.
enum class SpanName : std::int32_t { Compute, Transfer, Wait };

/// The beginning or the end of a span.
struct TraceMark {
  static constexpr std::int32_t no_peer = -1;
  static constexpr std::int32_t calling_thread = -1;  ///< the `team` of a host-level call

  std::uint64_t nanoseconds = 0;
  std::int64_t bytes = 0;  ///< like `peer`, given only at the beginning
  std::int32_t team = 0;
  std::int32_t peer = 0;
  SpanName name{};
  bool is_end = false;
};

/// The head of a log. Room for `capacity` TraceMarks follows it.
struct alignas(sizeof(TraceMark)) TraceLog {
  std::uint64_t marks;  ///< how many have been made, those that found no room included
  std::uint64_t capacity;
  std::uint64_t gpu_clock_khz;
};

}  // namespace Irida::Impl
