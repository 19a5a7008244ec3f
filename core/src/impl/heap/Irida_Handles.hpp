#pragma once

// The plain data through which kernels reach the heaps and the status page.

#include <impl/sync/Irida_StatusPage.hpp>
#include <impl/trace/Irida_TraceLog.hpp>

#include <cstddef>
#include <limits>

namespace Irida::Impl {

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
  HostDevicePointer<TraceLog>
      trace;      ///< one log for host code and one for the GPU; null without a trace
  int index = 0;  ///< of this rank among its peers
};

/// Memory at the same place in every peer's heap.
struct Region {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
};

}  // namespace Irida::Impl
