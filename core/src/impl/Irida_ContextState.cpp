#include <impl/Irida_ContextState.hpp>

#include <Host/Irida_Runtime.hpp>
#include <Host/Irida_Threads.hpp>
#include <Irida_Error.hpp>
#include <impl/mpi/Irida_Environment.hpp>
#include <impl/os/Irida_Program.hpp>
#include <impl/remote/Irida_RemoteAccess.hpp>
#include <impl/sync/Irida_StatusPage.hpp>
#include <impl/sync/Irida_Wait.hpp>
#include <impl/trace/Irida_Trace.hpp>
#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_EncodedError.hpp>
#include <impl/util/Irida_Identity.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace Irida::Impl {
namespace {

/// The size of ContextState::host_workspace_memory().
constexpr std::size_t gpu_context_host_workspace_bytes = std::size_t{128} << 10;

/// The time-out for the first messages, in which the ranks tell each other about bad options. If
/// this rank's own are bad, it uses the default.
double provisional_timeout(const ContextOptions& options) {
  try {
    return resolve(options).timeout_seconds;
  } catch (const InvalidArgument&) {
    return Settings{}.timeout_seconds;
  }
}

std::atomic<int> live_gpu_contexts = 0;

bool is_filled(FailureRecord& record) {
  return std::atomic_ref(record.state).load(std::memory_order_acquire) == FailureRecord::filled;
}

/// Whether a failure broke the context, or came about because another had.
enum class Blame { Cause, Either, Consequence };

Blame blame_for(const Failure& failure, const Settings& settings) {
  if (failure.fault == Fault::Abandoned) return Blame::Consequence;
  // A kernel that gives up waiting for the progress thread lets the next one in the stream start,
  // which then finds an earlier call's message from the other node.
  const bool may_be_stale =
      settings.progress_thread && failure.fault == Fault::Disagreed && failure.rank < 0;
  return may_be_stale ? Blame::Either : Blame::Cause;
}

void post_reason(RankStatus& status, const std::string& encoded_error) {
  status.reason[encoded_error.copy(status.reason.data(), status.reason.size() - 1)] = '\0';
}

}  // namespace

ContextState::ContextState(MPI_Comm comm, const ContextOptions& options, Platform platform)
    : m_platform(std::move(platform)),
      m_comm(
          std::make_unique<Communicator>(comm, provisional_timeout(options), context_constructor)) {
  m_comm->fail_together(context_constructor, [&] {
    agree_on_settings(options);
    m_runs_one_program = m_comm->is_same_on_all_ranks(program_identity(), context_constructor);
    m_peers = std::make_unique<PeerGroup>(*m_comm, m_platform, m_settings);
    auto teams = static_cast<std::uint64_t>(usable_teams());
    m_comm->all_reduce({&teams, 1}, MPI_MIN, context_constructor);
    m_common_teams = static_cast<int>(teams);
    create_memory();
    m_trace = Trace::start(*m_comm, *m_peers, m_platform, m_settings);
    if (m_trace) m_status_page.trace = m_trace->logs();
    if (!m_settings.progress_thread) return;
    if (!all_are_peers()) m_remote_access = std::make_unique<RemoteAccess>(*this);
    m_comm->progress().start_thread();
  });
  if (m_remote_access) m_comm->progress().leave_in_background(*m_remote_access);
  if (m_platform.gpu) ++live_gpu_contexts;
}

int ContextState::usable_teams() const {
  const bool has_all_threads =
      m_platform.gpu || openmp_gives_all_threads(Kokkos::DefaultHostExecutionSpace().concurrency());
  return has_all_threads ? m_peers->resident_teams : 1;
}

int ContextState::gpu_contexts() {
  return live_gpu_contexts;
}

void ContextState::agree_on_settings(const ContextOptions& options) {
  m_settings = resolve(options);
  if (m_settings.progress_thread) require_thread_multiple();
  if (m_platform.kind != HeapKind::Device) m_settings.coarse_grained_heap = false;
  const char* memory = "host";
  if (m_platform.kind == HeapKind::Pinned) memory = "pinned";
  if (m_platform.kind == HeapKind::Device) memory = "device";
  if (m_settings.coarse_grained_heap) memory = "coarse-grained device";
  const std::string description =
      text("heap_bytes ", m_settings.heap_bytes, " of ", memory, " memory, max_peers ",
           m_settings.max_peers, " and workspace_bytes ", m_settings.workspace_bytes,
           m_settings.progress_thread ? ", with a progress thread" : "");
  const Ballot all = m_comm->agree(
      hash_of(description), context_constructor, [&](std::string& call) { call += description; },
      Ballot{.maxima = {steady_nanoseconds()}});
  m_identity = all.maxima[0];
}

void ContextState::create_memory() {
  const auto useful = static_cast<std::size_t>(m_peers->max_channels *
                                               m_platform.tuning().workspace_bytes_per_channel);
  // Where some ranks are not peers, the buffers for MPI get the other half.
  const std::size_t allowed = m_settings.workspace_bytes / (all_are_peers() ? 1 : 2);
  m_workspace.bytes = round_down(std::min(allowed, useful), Heap::max_alignment);
  const PipeTuning& pipes = m_platform.tuning().pipes;
  const std::size_t peers = m_peers->ranks.size();
  const std::size_t for_each_peer = m_settings.workspace_bytes / pipes.workspace_divisor / peers;
  m_peer_buffers.bytes = peers * std::clamp<std::size_t>(round_down(for_each_peer, Heap::granule),
                                                         4 << 10, pipes.max_peer_bytes);
  const std::size_t before_heap =
      m_workspace.bytes + round_up(m_peer_buffers.bytes, Heap::max_alignment);

  const auto make_segments = [&](std::size_t bytes, std::size_t host_workspace_bytes, Grain grain) {
    // Whole huge pages, since IPC exports all of the pages that a block touches.
    const std::size_t rounded = round_up(std::max(bytes, huge_page_bytes), huge_page_bytes);
    return std::make_shared<Segments>(*m_comm, *m_peers, m_platform, rounded, host_workspace_bytes,
                                      grain);
  };

  // The fine-grained segment holds the workspace, the peers' buffers and a heap. That heap is
  // shared by plans and views, unless the views have a coarse-grained segment of their own.
  const bool views_apart = m_settings.coarse_grained_heap;
  const std::size_t view_bytes = round_up(m_settings.heap_bytes, Heap::granule);
  const std::size_t heap_bytes =
      views_apart ? round_up(m_settings.workspace_bytes, Heap::granule) : view_bytes;
  constexpr const char* view_option = "heap_bytes or IRIDA_HEAP_SIZE";
  const char* heap_option = views_apart ? "workspace_bytes or IRIDA_WORKSPACE_SIZE" : view_option;
  m_segments = make_segments(before_heap + heap_bytes,
                             m_platform.gpu ? gpu_context_host_workspace_bytes : 0, Grain::Fine);
  m_heap = std::make_shared<Heap>(m_segments, before_heap, heap_bytes, heap_option);

  m_view_heap = m_heap;
  if (views_apart)
    m_view_heap = std::make_shared<Heap>(make_segments(view_bytes, 0, Grain::Coarse), 0, view_bytes,
                                         view_option);
  if (m_platform.gpu)
    m_float_atomics =
        FloatAtomics(*m_comm, m_platform, m_view_heap->segments(), m_settings.uses_float_atomics);

  m_workspace.data = m_segments->base();
  m_peer_buffers.data = m_workspace.data + m_workspace.bytes;
  m_status_page = m_segments->status_page();
  m_status = &m_segments->status();

  set_timeout(m_settings.timeout_seconds);
  m_segments->prepare(m_workspace.data, before_heap);
}

ContextState::~ContextState() {
  if (m_platform.gpu) {
    wait_for_gpu();
    m_platform.gpu->synchronize();
  }
  m_comm->progress().stop();
  if (m_platform.gpu) {
    m_platform.gpu->destroy_events();
    --live_gpu_contexts;
  }
  announce_departure();
  if (m_trace) m_trace->finish();
  // What makes a blocking call fail also ends the progress thread's tasks.
  const bool is_known =
      m_fatal_reported || (m_settings.progress_thread && m_comm->has_reported_failure());
  const bool has_unreported_fatal = is_filled(m_status->fatal) && !is_known;
  if (!is_filled(m_status->access) && !has_unreported_fatal) return;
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

// This is for the peers' kernels. The communicator tells the ranks that wait in MPI.
void ContextState::announce_departure() const {
  if (is_broken()) return;  // the peers know that, and its cause says more
  post_reason(*m_status, m_comm->cause());
  for (std::uint64_t& refused : m_status->refusals) store_release(refused, RefusedCalls::all);
  StatusPageHeader& header = *m_status_page.header.host;
  if (std::uncaught_exceptions() > m_exceptions_at_birth) std::atomic_ref(header.unwound) = 1;
  const bool one_remains = ++std::atomic_ref(header.departures) + 1 == m_peers->ranks.size();
  if (one_remains && std::atomic_ref(header.unwound) != 0) store_release(header.deserted, 1);
}

void ContextState::set_timeout(double seconds) {
  m_segments->set_timeout(seconds);
  m_comm->set_timeout(seconds);
}

bool ContextState::wait_for_stream(void* stream) const {
  if (!m_platform.gpu) return false;
  WorkState state = WorkState::Running;
  idle_until([&] {
    state = m_platform.gpu->query_stream(stream);
    return state != WorkState::Running;
  });
  return state == WorkState::Finished && !Kokkos::Tools::profileLibraryLoaded();
}

void ContextState::abandon_if_broken() {
  try {
    throw_if_broken();
  } catch (const Error&) {
    m_comm->abandon(encode_error());
    throw;
  }
}

void ContextState::break_for_exception(std::uint64_t signature) {
  m_fatal_reported = true;
  post_exception(signature, Fault::GaveUp);
}

void ContextState::break_in_background(std::uint64_t signature) {
  post_exception(signature, Fault::InBackground);
  m_comm->abandon(encode_error());
}

bool ContextState::spread_failure() const {
  if (!is_broken()) return m_comm->is_abandoned();
  try {
    if (!m_comm->is_abandoned()) throw_fatal_failure({});
  } catch (const Error&) {
    m_comm->abandon(encode_error());
  }
  return true;
}

void ContextState::post_exception(std::uint64_t signature, Fault fault) const {
  static std::mutex mutex;  // several teams may fail at once
  const std::scoped_lock lock(mutex);
  if (is_broken()) return;
  post_reason(*m_status, encode_error());
  post_fatal_failure(m_status_page, {Activity::Collective, fault, m_peers->index, 0, 0, signature});
}

HostDevicePointer<const AccessPort> ContextState::access_port() const {
  return m_remote_access ? m_remote_access->port() : HostDevicePointer<const AccessPort>{};
}

Buffer ContextState::buffer_for_mpi(std::size_t bytes) const {
  const bool on_gpu = m_platform.kind == HeapKind::Device && mpi_reaches_gpu();
  return on_gpu ? Buffer::on_gpu(m_platform.gpu, bytes) : Buffer::pinned(m_platform.gpu, bytes);
}

SpanName ContextState::span_name(std::string_view name) const {
  return m_trace ? m_trace->intern(name) : SpanName{};
}

Block* ContextState::allocate(const AllocationRequest& request, std::string_view function) {
  return allocate_in(*m_heap, text("Irida::", function, " \"", request.label, '"'),
                     [&](Allocate take) { take(request); });
}

Block* ContextState::allocate_view(const AllocationRequest& request, bool may_hold_floats) {
  const std::string caller = text("Irida::SymmetricView \"", request.label, '"');
  if (may_hold_floats) m_float_atomics.warn_about(caller);
  return allocate_in(*m_view_heap, caller, [&](Allocate take) { take(request); });
}

std::vector<std::int64_t> ContextState::first_rows(std::int64_t rows_here,
                                                   const std::string& caller) {
  abandon_if_broken();
  std::vector<std::int64_t> firsts{0};
  m_comm->fail_together(caller, [&] {
    if (rows_here < 0) reject("the number of rows is ", rows_here, ", but must not be negative");
    m_comm->agree(hash_of("rows"), caller, [](std::string& call) { call += "a GlobalView"; });
    for (std::int64_t end : m_comm->all_gather(rows_here, caller)) {
      if (__builtin_add_overflow(firsts.back(), end, &end))
        reject("the number of all ranks' rows overflows 64 bits");
      firsts.push_back(end);
    }
  });
  return firsts;
}

Block* ContextState::allocate_in(Heap& heap, const std::string& caller,
                                 FunctionRef<void(Allocate)> step) {
  abandon_if_broken();
  const std::uint64_t number = ++std::atomic_ref(m_status->allocations);
  try {
    return heap.allocate(*m_comm, caller, step);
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
  const bool broken = is_broken();
  if (broken) m_fatal_reported = true;

  // A failed DeviceContext call of this rank comes first, unless it is only a wait that gave up
  // because a collective had failed.
  if (is_filled(m_status->access)) {
    const Failure failure = m_status->access.failure;
    std::atomic_ref(m_status->access.state).store(FailureRecord::empty, std::memory_order_release);
    if (failure.fault != Fault::Abandoned)
      throw_failure(failure, m_segments->statuses(), m_peers->ranks, m_peers->index, size(), {});
  }
  if (broken) throw_fatal_failure(detail);
}

// The peers are searched from this rank on, first for the failures that explain the most.
void ContextState::throw_fatal_failure(std::string_view detail) const {
  const std::span<RankStatus> statuses = m_segments->statuses();
  for (const Blame wanted : {Blame::Cause, Blame::Either, Blame::Consequence}) {
    for (int step = 0; step < m_peers->size(); ++step) {
      const int index = wrap(m_peers->index + step, m_peers->size());
      FailureRecord& record = statuses[static_cast<std::size_t>(index)].fatal;
      if (!is_filled(record) || blame_for(record.failure, m_settings) != wanted) continue;
      throw_failure(record.failure, statuses, m_peers->ranks, index, size(),
                    step == 0 ? detail : "");
    }
  }
  throw Error("Irida::Context: a collective has failed; create a new context");
}

}  // namespace Irida::Impl
