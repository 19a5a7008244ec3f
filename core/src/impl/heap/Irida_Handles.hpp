#pragma once

// The plain data through which kernels reach the heaps, the status page and the trace's log.

#include <impl/sync/Irida_StatusPage.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>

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

/// The head of a log.
struct TraceLog {
  std::uint64_t marks;  ///< how many have been made, those that found no room included
  std::uint64_t capacity;
  std::uint64_t gpu_clock_khz;
  TraceMark* entries;
};

/// Where host code and GPU code find the same data. pointer_here() picks the right one.
template <class T>
struct HostDevicePointer {
  T* host = nullptr;
  T* device = nullptr;
};

/// For each rank, the distance from an address in this rank's heap to the same place in its heap.
struct PeerTable {
  /// The entry of a rank that is not a peer.
  static constexpr std::ptrdiff_t unmapped = std::numeric_limits<std::ptrdiff_t>::min();
  HostDevicePointer<const std::ptrdiff_t> offsets;
  int size = 0;
};

/// What a kernel needs in order to report failures and to record spans.
struct StatusPageHandle {
  HostDevicePointer<StatusPageHeader> header;
  /// One log for host code and one for the GPU; null without a trace.
  HostDevicePointer<TraceLog> trace;
  int index = 0;  ///< of this rank among its peers
};

/// Memory at the same place in every peer's heap.
struct Region {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
};

}  // namespace Irida::Impl
