#pragma once

// The plain data through which kernels reach the heaps and the status page.

#include <impl/sync/Irida_StatusPage.hpp>
#include <impl/trace/Irida_TraceLog.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>

namespace Irida::Impl {

/// Addresses of the same contents for host code and for GPU code.
template <class T>
struct HostDevicePointer {
  T* host = nullptr;
  T* device = nullptr;
};

/// For each rank, the distance from an address in this rank's heap to the same place in its heap.
struct PeerTable {
  static constexpr std::ptrdiff_t unmapped = std::numeric_limits<std::ptrdiff_t>::min();
  HostDevicePointer<const std::ptrdiff_t> offsets;
  int size = 0;
};

struct StatusPageHandle {
  HostDevicePointer<StatusPageHeader> header;
  HostDevicePointer<TraceLog> trace;  ///< separate logs, or null
  int index = 0;                      ///< of this rank among its peers
};

/// Memory at the same place in every peer's heap.
struct Region {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
};

}  // namespace Irida::Impl
