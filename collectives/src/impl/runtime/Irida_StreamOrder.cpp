#include <impl/runtime/Irida_StreamOrder.hpp>

#include <utility>

namespace Irida::Impl {

// A stream waits for an event that was recorded in the last operation's stream. The user may
// destroy a stream at any time, so that event is recorded right after the launches. The default
// stream is the exception: it outlives the context, so its event is recorded only when needed, and
// a program that uses no other stream pays for no events.

void StreamOrder::before_launches(const Instance& instance) {
  GpuRuntime* gpu = m_platform.gpu.get();
  if (gpu == nullptr) return;
  if (!instance.is_gpu) {
    if (std::exchange(m_last_stream, std::nullopt)) gpu->synchronize();
    return;
  }
  void* const default_stream = m_platform.default_stream;
  const bool stays_on_default =
      instance.stream == default_stream && m_last_stream.value_or(default_stream) == default_stream;
  m_captured = !stays_on_default && gpu->is_capturing(instance.stream);
  if (stays_on_default || m_captured || !m_last_stream) return;
  if (m_last_stream == default_stream) gpu->record_event(default_stream);
  // Even if the handle is that of the last stream: a new stream may have got a destroyed one's.
  gpu->wait_event(instance.stream);
}

void StreamOrder::after_launches(const Instance& instance) {
  if (!instance.is_gpu || m_captured) return;
  if (instance.stream != m_platform.default_stream) m_platform.gpu->record_event(instance.stream);
  m_last_stream = instance.stream;
}

}  // namespace Irida::Impl
