#include <impl/heap/Irida_Segments.hpp>

#include <Host/Irida_Runtime.hpp>
#include <Irida_Error.hpp>
#include <impl/sync/Irida_TimeOut.hpp>
#include <impl/util/Irida_Text.hpp>

#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>

namespace Irida::Impl {
namespace {

/// A device segment that its own rank no longer uses. CUDA and HIP forbid freeing memory that
/// another process still has open, and a destructor may not wait for other ranks. So the segment is
/// kept until its status page shows that all peers have closed it.
struct RetiredSegment {
  std::shared_ptr<GpuRuntime> gpu;
  std::byte* memory;
  SharedMemory status_page;  ///< keeps `statuses` mapped
  std::span<RankStatus> statuses;
};

/// Adds `newest`, if given, to the process's retired segments, and frees those that all peers have
/// closed. It is called whenever segments are created or destroyed.
void free_retired_segments(std::optional<RetiredSegment> newest = std::nullopt) {
  static std::mutex mutex;
  // Never destroyed: at exit the GPU's run time may be gone, and the driver frees the memory.
  static auto* const retired = new std::vector<RetiredSegment>;
  const std::scoped_lock lock(mutex);
  if (newest) retired->push_back(std::move(*newest));
  std::erase_if(*retired, [](const RetiredSegment& segment) {
    const bool closed = std::ranges::all_of(segment.statuses, [](RankStatus& status) {
      return std::atomic_ref(status.closed).load(std::memory_order_acquire) != 0;
    });
    if (closed) segment.gpu->deallocate(segment.memory);
    return closed;
  });
}

}  // namespace

// Since this delegates to another constructor, the destructor runs if its body throws.
Segments::Segments(Communicator& comm, const PeerGroup& peers, Platform platform, std::size_t bytes,
                   std::size_t host_workspace_bytes, Grain grain)
    : Segments(std::move(platform), bytes, peers.node->size()) {
  const bool on_device = m_platform.kind == HeapKind::Device;
  const bool has_peers = peers.size() > 1;
  const bool creates_status_page = peers.index == 0;
  const std::size_t count = peers.ranks.size();
  const std::size_t workspaces_offset = sizeof(StatusPageHeader) + count * sizeof(RankStatus);
  const std::size_t status_page_bytes = workspaces_offset + count * host_workspace_bytes;
  m_status_handle.index = peers.index;
  free_retired_segments();

  // Each rank allocates its own memory.
  MemoryHandle device_handle{};
  comm.fail_together(context_constructor, [&] {
    allocate_segment(has_peers, grain);
    if (creates_status_page) {
      m_status_page = SharedMemory::create(status_page_bytes);
      m_status_page.reserve(0, status_page_bytes, 1);
    }
    // A rank without peers must work even where IPC does not.
    if (on_device && has_peers) device_handle = share_device_segment(peers, grain);
  });

  // The peers tell each other how to open it.
  const std::vector<MemoryHandle> device_handles = peers.gather(device_handle);
  PeerFiles status_page_files(comm, peers, creates_status_page ? &m_status_page : nullptr);
  PeerFiles segment_files(comm, peers, !on_device && has_peers ? &m_host_segments[0] : nullptr);

  // Each rank maps the status page and its peers' segments.
  const auto open_segment = [&](std::size_t i) {
    if (peers.ranks[i] == comm.rank()) return m_base;
    if (on_device) return m_opened_on_gpu.emplace_back(m_platform.gpu->open(device_handles[i]));
    std::byte* segment = m_host_segments.emplace_back(segment_files.open(i, m_bytes)).data();
    if (m_platform.kind == HeapKind::Pinned) pin_segment(segment);
    return segment;
  };
  comm.fail_together(context_constructor, [&] {
    std::vector<std::byte*> segments(count);
    for (std::size_t i = 0; i < count; ++i) {
      bool is_on_gpu = false;
      try {
        if (i == 0) open_status_page(status_page_files, status_page_bytes, peers.size());
        is_on_gpu = on_device;
        segments[i] = open_segment(i);
      } catch (const Error&) {
        throw_cannot_open(peers.ranks[i], is_on_gpu);
      }
    }
    make_tables(segments, peers, comm.size());
  });
  std::byte* workspaces = m_status_page.data() + workspaces_offset;
  m_host_workspace = {workspaces + peers.index * host_workspace_bytes, host_workspace_bytes};
}

Segments::~Segments() {
  if (!m_platform.gpu) return;
  m_platform.gpu->synchronize();
  m_ticker.reset();
  for (std::byte* memory : m_opened_on_gpu) m_platform.gpu->close(memory);
  for (std::byte* memory : m_pinned) m_platform.gpu->unpin(memory);
  if (m_platform.kind != HeapKind::Device || m_base == nullptr) return;

  if (!m_statuses.empty()) std::atomic_ref(status().closed).store(1, std::memory_order_release);
  free_retired_segments(
      RetiredSegment{m_platform.gpu, m_base, std::move(m_status_page), m_statuses});
}

void Segments::allocate_segment(bool has_peers, Grain grain) {
  try {
    if (m_platform.kind == HeapKind::Device) {
      m_base = grain == Grain::Fine ? m_platform.gpu->allocate_fine_grained(m_bytes)
                                    : m_platform.gpu->allocate(m_bytes);
    } else if (m_platform.kind == HeapKind::Host && !has_peers) {
      m_base = m_host_segments.emplace_back(SharedMemory::create_private(m_bytes)).data();
    } else {
      m_base = m_host_segments.emplace_back(SharedMemory::create(m_bytes)).data();
    }
    if (m_platform.kind == HeapKind::Pinned) {
      reserve_up_to(m_bytes);
      pin_segment(m_base);
    }
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(text("no room for ", format_bytes(m_bytes), " of heap and workspace (",
                           error.what(), "). Lower heap_bytes or IRIDA_HEAP_SIZE"));
  }
}

MemoryHandle Segments::share_device_segment(const PeerGroup& peers, Grain grain) const {
  try {
    if (grain == Grain::Fine && !peers.share_one_gpu) m_platform.gpu->require_fine_grained(m_base);
    return m_platform.gpu->share(m_base);
  } catch (const Error& error) {
    throw Error(text("the heap cannot be shared (", error.what(),
                     "). Failing that, set IRIDA_MAX_PEERS=1 to communicate through MPI alone"));
  }
}

void Segments::throw_cannot_open(int rank, bool is_on_gpu) const {
  const std::string problem = text("the heap of rank ", rank, " cannot be opened (");
  constexpr const char* way_on = "set IRIDA_MAX_PEERS=1 to communicate through MPI alone";
  try {
    throw;
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(text(problem, error.what(), "). Each rank maps ", format_bytes(m_bytes),
                           " for every peer. Lower heap_bytes or IRIDA_HEAP_SIZE, or ", way_on));
  } catch (const Error& error) {
    const char* cause = "Failing that, ";
    if (is_on_gpu && prctl(PR_GET_DUMPABLE) != 1) {
      cause =
          "This process is not dumpable (PR_SET_DUMPABLE), which can keep a GPU's driver from "
          "sharing memory. Lift that, or ";
    } else if (is_on_gpu) {
      cause =
          "Likely causes are GPU binding that hides the other ranks' GPUs, and ranks in separate "
          "containers. Lift that, or ";
    }
    throw Error(text(problem, error.what(), "). ", cause, way_on));
  }
}

void Segments::open_status_page(PeerFiles& files, std::size_t bytes, int peers) {
  if (m_status_page.data() == nullptr) m_status_page = files.open(0, bytes);
  auto* header = reinterpret_cast<StatusPageHeader*>(m_status_page.data());
  m_statuses = {reinterpret_cast<RankStatus*>(header + 1), static_cast<std::size_t>(peers)};
  m_status_handle.header.host = header;
  if (!m_platform.gpu) return;
  m_status_handle.header.device =
      reinterpret_cast<StatusPageHeader*>(pin(m_status_page.data(), bytes));
}

void Segments::make_tables(const std::vector<std::byte*>& segments, const PeerGroup& peers,
                           int ranks) {
  m_offsets.assign(static_cast<std::size_t>(ranks), PeerTable::unmapped);
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const std::ptrdiff_t offset =
        reinterpret_cast<std::intptr_t>(segments[i]) - reinterpret_cast<std::intptr_t>(m_base);
    m_offsets[static_cast<std::size_t>(peers.ranks[i])] = offset;
    m_offsets.push_back(offset);
  }
  m_peer_table = {.offsets = {.host = m_offsets.data()}, .size = ranks};
  m_group_table = {.offsets = {.host = m_offsets.data() + ranks}, .size = peers.size()};
  if (!m_platform.gpu) return;

  m_offsets_on_gpu = Buffer::on_gpu(m_platform.gpu, std::span(m_offsets).size_bytes());
  m_platform.gpu->upload(m_offsets_on_gpu.data(true), m_offsets.data(), m_offsets_on_gpu.bytes);
  m_peer_table.offsets.device = reinterpret_cast<std::ptrdiff_t*>(m_offsets_on_gpu.data(true));
  m_group_table.offsets.device = m_peer_table.offsets.device + ranks;
}

std::byte* Segments::pin(std::byte* memory, std::size_t bytes) {
  std::byte* on_device = m_platform.gpu->pin(memory, bytes);
  m_pinned.push_back(memory);
  return on_device;
}

void Segments::pin_segment(std::byte* segment) {
  if (pin(segment, m_bytes) != segment) {
    throw Error(
        "this GPU sees pinned memory at another address than the host does, which a View "
        "cannot express; use a heap in device memory");
  }
}

void Segments::reserve_up_to(std::size_t end) {
  if (end <= m_reserved) return;
  m_host_segments.front().reserve(m_reserved, end - m_reserved, m_ranks_on_node);
  m_reserved = end;
}

void Segments::set_timeout(double seconds) {
  const std::uint64_t nanoseconds = timeout_in_nanoseconds(seconds);
  status().timeout_nanoseconds = nanoseconds;
  m_ticker.reset();
  if (!m_platform.gpu || nanoseconds == 0) return;
  constexpr std::uint64_t shortest_tick = 1'000'000;
  m_ticker.emplace(status().ticks, std::chrono::nanoseconds(
                                       std::max(nanoseconds / ticks_per_timeout, shortest_tick)));
}

void Segments::wait_for_gpu() const {
  GpuRuntime* gpu = m_platform.gpu.get();
  if (gpu == nullptr) return;
  idle_until([&] { return gpu->query_stream(m_platform.default_stream) != WorkState::Running; });
  idle_until([&] { return gpu->query_event() != WorkState::Running; });
}

void Segments::prepare(std::byte* start, std::size_t bytes) {
  if (m_platform.kind == HeapKind::Device) {
    m_platform.gpu->zero(start, bytes);
  } else {
    reserve_up_to(static_cast<std::size_t>(start - m_base) + bytes);
    std::memset(start, 0, bytes);
  }
}

}  // namespace Irida::Impl
