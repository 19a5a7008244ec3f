#include <impl/Irida_ContextState.hpp>

#include <Irida_Error.hpp>
#include <impl/heap/Irida_Segments.hpp>
#include <impl/sync/Irida_Failure.hpp>
#include <impl/trace/Irida_Trace.hpp>
#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_Identity.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace Irida::Impl {
namespace {

constexpr const char* constructor = "Irida::Context";
constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// The time-out must be known before the ranks can tell each other about bad options.
double provisional_timeout(const ContextOptions& options) {
  try {
    return resolve(options).timeout_seconds;
  } catch (const InvalidArgument&) {
    return Settings{}.timeout_seconds;
  }
}

bool is_filled(FailureRecord& slot) {
  return std::atomic_ref(slot.state).load(std::memory_order_acquire) == FailureRecord::filled;
}

}  // namespace

ContextState::ContextState(MPI_Comm comm, const ContextOptions& options, Platform platform)
    : m_platform(std::move(platform)),
      m_comm(std::make_unique<Communicator>(comm, provisional_timeout(options), constructor)) {
  settle(options);
  m_peers = std::make_unique<PeerGroup>(*m_comm, m_platform, m_settings);
  create_memory();
  m_trace = Trace::start(*m_comm, *m_peers, m_platform, m_settings);
  if (m_trace) m_status_page.trace = m_trace->logs();
}

void ContextState::settle(const ContextOptions& options) {
  m_comm->fail_together(constructor, [&] { m_settings = resolve(options); });
  if (m_platform.kind != HeapKind::Device) m_settings.coarse_grained_heap = false;
  const char* memory = m_platform.kind == HeapKind::Host ? "host" : "pinned";
  if (m_platform.kind == HeapKind::Device)
    memory = m_settings.coarse_grained_heap ? "coarse-grained device" : "device";
  const std::string asked =
      text("heap_bytes ", m_settings.heap_bytes, " of ", memory, " memory, max_peers ",
           m_settings.max_peers, " and workspace_bytes ", m_settings.workspace_bytes);
  m_comm->agree(hash_of(asked), constructor, [&](std::string& words) { words += asked; });
}

void ContextState::create_memory() {
  // More than this for each team would only push the staged data out of the caches.
  const std::size_t useful = static_cast<std::size_t>(m_peers->max_channels) * mebibyte;
  // Where some ranks are not peers, the buffers for MPI get the other half.
  const std::size_t allowed = m_settings.workspace_bytes / (all_are_peers() ? 1 : 2);
  m_workspace.bytes = round_down(std::min(allowed, useful), Heap::max_alignment);
  const std::size_t view_bytes = round_up(m_settings.heap_bytes, Heap::granule);
  const std::size_t scratch_bytes = m_platform.gpu ? mebibyte / 8 : 0;

  // Whole large pages, since IPC exports all of the pages that a block touches.
  const auto segments_of = [&](std::size_t bytes, std::size_t host_workspace_bytes, Grain grain) {
    return std::make_shared<Segments>(*m_comm, *m_peers, m_platform,
                                      round_up(std::max(bytes, mebibyte), 2 * mebibyte),
                                      host_workspace_bytes, grain);
  };
  constexpr const char* view_option = "heap_bytes or IRIDA_HEAP_SIZE";
  std::shared_ptr<Segments> view_segments;
  if (m_settings.coarse_grained_heap) {
    const std::size_t plan_bytes = round_up(m_settings.workspace_bytes, Heap::granule);
    m_segments = segments_of(m_workspace.bytes + plan_bytes, scratch_bytes, Grain::Fine);
    m_heap = std::make_shared<Heap>(m_segments, m_workspace.bytes, plan_bytes,
                                    "workspace_bytes or IRIDA_WORKSPACE_SIZE");
    view_segments = segments_of(view_bytes, 0, Grain::Coarse);
    m_view_heap = std::make_shared<Heap>(view_segments, 0, view_bytes, view_option);
  } else {
    view_segments = m_segments =
        segments_of(m_workspace.bytes + view_bytes, scratch_bytes, Grain::Fine);
    m_view_heap = m_heap =
        std::make_shared<Heap>(m_segments, m_workspace.bytes, view_bytes, view_option);
  }
  if (m_platform.gpu)
    m_float_atomics =
        FloatAtomics(*m_comm, m_platform, *view_segments, m_settings.uses_float_atomics);

  m_view_table = view_segments->peer_table();
  m_workspace.data = m_segments->base();
  m_heap_region = m_heap->region();
  m_table = m_segments->peer_table();
  m_status_page = m_segments->status_page();
  m_status = &m_segments->status();

  set_timeout(m_settings.timeout_seconds);
  m_status->gpu_clock_khz = m_peers->gpu.clock_khz;
  m_comm->fail_together(constructor, [&] { m_segments->prepare(0, m_workspace.bytes); });
}

ContextState::~ContextState() {
  if (m_platform.gpu) {
    m_platform.gpu->synchronize();
    m_platform.gpu->destroy_events();
  }
  if (m_trace) m_trace->finish();
  if (!is_filled(m_status->access) && (m_fatal_reported || !is_filled(m_status->fatal))) return;
  try {
    check();
  } catch (const std::exception& error) {
    std::fprintf(stderr,
                 "Irida::Context: destroyed with a failure that was never reported; call "
                 "Context::fence to catch it.\n%s\n",
                 error.what());
    std::abort();
  }
}

void ContextState::set_timeout(double seconds) {
  constexpr double longest = 1e18;
  m_status->timeout_nanoseconds =
      static_cast<std::uint64_t>(std::min(std::ceil(seconds * 1e9), longest));
  m_comm->set_timeout(seconds);
}

PeerTable ContextState::group_table() const {
  return m_segments->group_table();
}

Buffer ContextState::buffer_for_mpi(std::size_t bytes) const {
  const bool on_gpu = m_platform.kind == HeapKind::Device && mpi_reaches_gpu();
  return (on_gpu ? Buffer::on_gpu : Buffer::pinned)(m_platform.gpu, bytes);
}

SpanName ContextState::span_name(std::string_view name) const {
  return m_trace ? m_trace->intern(name) : SpanName{};
}

Region ContextState::host_workspace_memory() const {
  return m_segments->host_workspace_memory();
}

Block* ContextState::allocate(const AllocationRequest& request, std::string_view function) {
  return allocate_in(*m_heap, request, text("Irida::", function, " \"", request.label, '"'));
}

Block* ContextState::allocate_view(const AllocationRequest& request, bool may_hold_reals) {
  const std::string what = text("Irida::SymmetricView \"", request.label, '"');
  if (may_hold_reals) m_float_atomics.warn_about(what);
  return allocate_in(*m_view_heap, request, what);
}

Block* ContextState::allocate_in(Heap& heap, const AllocationRequest& request,
                                 const std::string& what) {
  if (is_broken()) check();
  const std::uint64_t number = ++std::atomic_ref(m_status->allocations);
  try {
    return heap.allocate(*m_comm, request, what);
  } catch (const Timeout& error) {
    // MPI does not say who is missing, but the status page does, for peers.
    std::string message = error.what();
    for (std::size_t i = 0; i < m_peers->ranks.size(); ++i) {
      if (std::atomic_ref(m_segments->statuses()[i].allocations).load() < number) {
        message += text("; rank ", m_peers->ranks[i], " has not arrived");
      }
    }
    throw Timeout(message);
  }
}

void ContextState::check(std::string_view detail) {
  if (!has_failed()) return;
  const std::span<RankStatus> statuses = m_segments->statuses();
  const int me = m_peers->index;
  const bool broken = is_broken();
  m_fatal_reported = m_fatal_reported || broken;

  // This rank's own failure is the best account, unless it only followed from another.
  if (is_filled(m_status->access)) {
    const Failure failure = m_status->access.failure;
    std::atomic_ref(m_status->access.state).store(FailureRecord::empty, std::memory_order_release);
    if (failure.fault != Fault::Abandoned) {
      throw_failure(failure, statuses, m_peers->ranks, me, size(), {});
    }
  }
  if (!broken) return;
  for (const bool causes_only : {true, false}) {
    for (int step = 0; step < m_peers->size(); ++step) {
      const int index = wrap(me + step, m_peers->size());
      FailureRecord& slot = statuses[static_cast<std::size_t>(index)].fatal;
      if (is_filled(slot) && !(causes_only && slot.failure.fault == Fault::Abandoned)) {
        throw_failure(slot.failure, statuses, m_peers->ranks, index, size(),
                      index == me ? detail : "");
      }
    }
  }
  throw Error("Irida::Context: a collective has failed; create a new context");
}

}  // namespace Irida::Impl
