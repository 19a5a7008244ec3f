#include <impl/heap/Irida_Segments.hpp>

#include <Irida_Error.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>

namespace Irida::Impl {
namespace {

/// CUDA and HIP forbid freeing memory that another process still has open, and a destructor may
/// not wait for other ranks. So a device segment lingers here until its status page shows that all
/// peers have closed it, which is checked whenever a context comes or goes.
class Lingering {
 public:
  struct Segment {
    std::shared_ptr<GpuRuntime> gpu;
    std::byte* memory;
    SharedMemory status_page;
    std::span<RankStatus> statuses;
  };

  static Lingering& instance() {
    // Never destroyed: at exit the GPU's run time may be gone, and the driver frees the memory.
    static auto* const lingering = new Lingering;
    return *lingering;
  }

  void add(Segment segment) {
    const std::scoped_lock lock(m_mutex);
    m_segments.push_back(std::move(segment));
  }

  void sweep() {
    const std::scoped_lock lock(m_mutex);
    std::erase_if(m_segments, [](const Segment& segment) {
      const bool closed = std::ranges::all_of(segment.statuses, [](RankStatus& status) {
        return std::atomic_ref(status.closed).load(std::memory_order_acquire) != 0;
      });
      if (closed) segment.gpu->deallocate(segment.memory);
      return closed;
    });
  }

 private:
  std::mutex m_mutex;
  std::vector<Segment> m_segments;
};

}  // namespace

Segments::Segments(Communicator& comm, const PeerGroup& peers, Platform platform, std::size_t bytes,
                   std::size_t host_workspace_bytes, Grain grain)
    : m_platform(std::move(platform)),
      m_bytes(bytes),
      m_ranks_on_node(peers.node->size()),
      m_offsets(static_cast<std::size_t>(comm.size()), PeerTable::unmapped) {
  constexpr const char* what = "Irida::Context";
  const std::size_t count = peers.ranks.size();
  const std::size_t first_scratch = sizeof(StatusPageHeader) + count * sizeof(RankStatus);
  const std::size_t status_page_bytes = first_scratch + count * host_workspace_bytes;
  m_status_page_handle.index = peers.index;
  m_offsets[static_cast<std::size_t>(comm.rank())] = 0;
  Lingering::instance().sweep();

  try {
    const bool on_device = m_platform.kind == HeapKind::Device;
    MemoryHandle mine{};
    comm.fail_together(what, [&] {
      create(status_page_bytes, peers.size(), grain);
      // A rank without peers must work where IPC does not.
      if (on_device && count > 1) mine = share_device_memory(peers, grain);
    });
    const std::vector<MemoryHandle> device_handles = peers.gather(mine);
    PeerFiles status_pages(comm, peers, peers.index == 0 ? &m_status_page : nullptr);
    PeerFiles host_segments(comm, peers, !on_device && count > 1 ? &m_host_segments[0] : nullptr);
    comm.fail_together(what, [&] {
      for (std::size_t i = 0; i < count; ++i) {
        try {
          if (i == 0) open_status_page(status_pages, status_page_bytes, peers.size());
          if (peers.ranks[i] == comm.rank()) continue;
          add_peer(peers.ranks[i],
                   on_device ? m_opened_on_gpu.emplace_back(m_platform.gpu->open(device_handles[i]))
                             : m_host_segments.emplace_back(host_segments.open(i, m_bytes)).data());
        } catch (const Error& error) {
          throw Error(text("the heap of rank ", peers.ranks[i], " cannot be opened (", error.what(),
                           "). Likely causes are GPU binding that hides the other ranks' GPUs, and "
                           "ranks in separate containers. Lift that, or set IRIDA_MAX_PEERS=1 to "
                           "communicate through MPI alone"));
        }
      }
      for (const int rank : peers.ranks) {
        const std::ptrdiff_t offset = m_offsets[static_cast<std::size_t>(rank)];
        m_offsets.push_back(offset);
      }
      if (m_platform.gpu) {
        const std::size_t table_bytes = m_offsets.size() * sizeof(std::ptrdiff_t);
        m_device_offsets = m_platform.gpu->allocate(table_bytes);
        m_platform.gpu->upload(m_device_offsets, m_offsets.data(), table_bytes);
      }
    });
  } catch (...) {
    release();
    throw;
  }
  m_host_workspace = {m_status_page.data() + first_scratch +
                          static_cast<std::size_t>(peers.index) * host_workspace_bytes,
                      host_workspace_bytes};
}

Segments::~Segments() {
  release();
}

void Segments::create(std::size_t status_page_bytes, int peers, Grain grain) {
  try {
    if (m_platform.kind == HeapKind::Device) {
      m_base = grain == Grain::Fine ? m_platform.gpu->allocate_fine_grained(m_bytes)
                                    : m_platform.gpu->allocate(m_bytes);
    } else if (m_platform.kind == HeapKind::Host && peers == 1) {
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
  if (m_status_page_handle.index == 0) {
    m_status_page = SharedMemory::create(status_page_bytes);
    m_status_page.reserve(0, status_page_bytes, 1);
  }
}

MemoryHandle Segments::share_device_memory(const PeerGroup& peers, Grain grain) const {
  try {
    if (grain == Grain::Fine && !peers.share_one_gpu) m_platform.gpu->require_fine_grained(m_base);
    return m_platform.gpu->share(m_base);
  } catch (const Error& error) {
    throw Error(text("the heap cannot be shared (", error.what(),
                     "). Failing that, set IRIDA_MAX_PEERS=1 to communicate through MPI alone"));
  }
}

void Segments::open_status_page(PeerFiles& status_pages, std::size_t status_page_bytes, int peers) {
  if (m_status_page.data() == nullptr) m_status_page = status_pages.open(0, status_page_bytes);
  auto* header = reinterpret_cast<StatusPageHeader*>(m_status_page.data());
  m_statuses = {reinterpret_cast<RankStatus*>(header + 1), static_cast<std::size_t>(peers)};
  m_status_page_handle.header.host = header;
  if (m_platform.gpu) {
    m_status_page_handle.header.device =
        reinterpret_cast<StatusPageHeader*>(pin(m_status_page.data(), status_page_bytes));
  }
}

void Segments::add_peer(int rank, std::byte* memory) {
  if (m_platform.kind == HeapKind::Pinned) pin_segment(memory);
  m_offsets[static_cast<std::size_t>(rank)] =
      reinterpret_cast<std::intptr_t>(memory) - reinterpret_cast<std::intptr_t>(m_base);
}

std::byte* Segments::pin(std::byte* memory, std::size_t bytes) {
  std::byte* on_device = m_platform.gpu->pin(memory, bytes);
  m_pinned.push_back(memory);
  return on_device;
}

void Segments::pin_segment(std::byte* memory) {
  if (pin(memory, m_bytes) != memory) {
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

void Segments::prepare(std::size_t offset, std::size_t bytes) {
  if (m_platform.kind == HeapKind::Device) {
    m_platform.gpu->zero(m_base + offset, bytes);
  } else {
    reserve_up_to(offset + bytes);
    std::memset(m_base + offset, 0, bytes);
  }
}

PeerTable Segments::peer_table() const {
  return {{m_offsets.data(), reinterpret_cast<const std::ptrdiff_t*>(m_device_offsets)},
          static_cast<int>(m_offsets.size() - m_statuses.size())};
}

PeerTable Segments::group_table() const {
  const auto [by_rank, ranks] = peer_table();
  return {{by_rank.host + ranks, by_rank.device != nullptr ? by_rank.device + ranks : nullptr},
          static_cast<int>(m_statuses.size())};
}

void Segments::release() noexcept {
  if (!m_platform.gpu) return;
  GpuRuntime& gpu = *m_platform.gpu;
  gpu.synchronize();
  for (std::byte* memory : m_opened_on_gpu) gpu.close(memory);
  for (std::byte* memory : m_pinned) gpu.unpin(memory);
  if (m_device_offsets != nullptr) gpu.deallocate(m_device_offsets);
  if (m_platform.kind != HeapKind::Device || m_base == nullptr) return;

  if (!m_statuses.empty()) std::atomic_ref(status().closed).store(1, std::memory_order_release);
  Lingering::instance().add({m_platform.gpu, m_base, std::move(m_status_page), m_statuses});
  Lingering::instance().sweep();
}

}  // namespace Irida::Impl
