#pragma once

#include <impl/backend/Irida_Platform.hpp>
#include <impl/runtime/Irida_Instance.hpp>

#include <optional>

namespace Irida::Impl {

/// Keeps a context's kernels in order when they go to different instances. They all use the same
/// channels, so each must wait for the one before it. The host waits only if it runs the next.
///
/// A captured graph does not run while it is captured, and ordering its replays is up to the user.
class StreamOrder {
 public:
  explicit StreamOrder(const Platform& platform) : m_platform(platform) {}

  /// An operation calls these before its first launch and after its last.
  void before_launches(const Instance& instance);
  void after_launches(const Instance& instance);

 private:
  const Platform& m_platform;
  std::optional<void*> m_last_stream;  ///< if the last operation ran on the GPU
  bool m_captured = false;             ///< the present operation is going into a graph
};

}  // namespace Irida::Impl
