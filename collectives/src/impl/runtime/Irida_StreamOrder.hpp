#pragma once

#include <impl/backend/Irida_Platform.hpp>
#include <impl/runtime/Irida_Instance.hpp>

#include <atomic>
#include <optional>

namespace Irida::Impl {

/// Keeps a context's kernels in order when they go to different instances. They all use the same
/// channels, so each must wait for the one before it. The host waits only if it runs the next.
///
/// A captured graph does not run while it is captured, and ordering its replays is up to the user.
class StreamOrder {
 public:
  explicit StreamOrder(const Platform& platform);
  StreamOrder(const StreamOrder&) = delete;
  StreamOrder& operator=(const StreamOrder&) = delete;
  ~StreamOrder();

  /// How many of the process's contexts, this one included, may have a kernel on the GPU at the
  /// same time as an operation on `instance`. They must share the GPU: if one's waiting teams
  /// filled it on this rank, and another's on a second rank, neither would end.
  ///
  /// It counts those whose last operation was in another stream. A context that has had no
  /// operation yet is taken to use the default stream or one of its own.
  int concurrent_contexts(const Instance& instance) const;

  /// An operation calls these before its first launch and after its last.
  void before_launches(const Instance& instance);
  void after_launches(const Instance& instance);

 private:
  const Platform& m_platform;
  std::optional<void*> m_last_stream;  ///< if the last operation ran on the GPU
  std::atomic<void*> m_shown_stream;   ///< the same for other threads; `this` if there is none
  bool m_captured = false;  ///< the present operation goes into a graph, and needs no event
};

}  // namespace Irida::Impl
