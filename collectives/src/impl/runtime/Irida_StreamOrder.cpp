#include <impl/runtime/Irida_StreamOrder.hpp>

#include <impl/Irida_ContextState.hpp>

#include <mutex>
#include <set>
#include <utility>

namespace Irida::Impl {

namespace {

struct StreamOrders {
  std::mutex mutex;
  std::set<const StreamOrder*> on_gpu;
};

StreamOrders& all_stream_orders() {
  static auto* const orders = new StreamOrders;  // never destroyed, since a context may be static
  return *orders;
}

}  // namespace

StreamOrder::StreamOrder(const Platform& platform) : m_platform(platform), m_shown_stream(this) {
  if (!platform.gpu) return;
  const std::scoped_lock lock(all_stream_orders().mutex);
  all_stream_orders().on_gpu.insert(this);
}

StreamOrder::~StreamOrder() {
  const std::scoped_lock lock(all_stream_orders().mutex);
  all_stream_orders().on_gpu.erase(this);
}

int StreamOrder::concurrent_contexts(const Instance& instance) const {
  int unused = ContextState::gpu_contexts() - 1;
  if (unused <= 0) return 1;
  int concurrent = 1;
  const std::scoped_lock lock(all_stream_orders().mutex);
  for (const StreamOrder* other : all_stream_orders().on_gpu) {
    const void* stream = other->m_shown_stream;
    if (other == this || stream == other) continue;
    --unused;
    if (stream != instance.stream) ++concurrent;
  }
  return instance.stream == m_platform.default_stream ? concurrent : concurrent + max(unused, 0);
}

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
  m_shown_stream.store(instance.stream, std::memory_order_relaxed);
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
