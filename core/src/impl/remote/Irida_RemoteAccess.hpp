#pragma once

// How a DeviceContext reaches ranks that are not peers: the progress thread acts for it, as in
// rocSHMEM's reverse offload and MSCCL++'s proxy.
//
//   kernel -> AccessQueue -> AccessClient -> MPI -> AccessServer -> the heap, or the GPU's Inbox
//
// The result comes back the same way.

#include <impl/remote/Irida_AccessClient.hpp>
#include <impl/remote/Irida_AccessPort.hpp>
#include <impl/remote/Irida_AccessServer.hpp>

namespace Irida::Impl {

/// It stays in the background for as long as its context works. Any failure breaks the context.
class RemoteAccess final : public Task {
 public:
  explicit RemoteAccess(ContextState& state);
  ~RemoteAccess() override;

  HostDevicePointer<const AccessPort> port() const;

  State advance(bool is_awaited) override;
  /// Replies to the requests that it has begun, since their effects may have been seen here.
  void shut_down() noexcept override;

 private:
  ContextState& m_state;
  AccessClient m_client;
  AccessServer m_server;
  AccessPort m_host_port;
  Buffer m_gpu_port;
};

}  // namespace Irida::Impl
