#pragma once

// The kernel of an Inbox, for CUDA and HIP. It is not launched through Kokkos, since a thread of
// Irida's launches it, and Kokkos Tools would then be called from there and fence the whole GPU.

namespace Irida::Impl {

/// Its arguments are an Inbox and the number of the launch.
struct InboxKernel {
  const void* function;
  unsigned teams;
  unsigned team_size;
};

InboxKernel inbox_kernel();

}  // namespace Irida::Impl
