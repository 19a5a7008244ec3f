#pragma once

#include <impl/backend/Irida_Platform.hpp>
#include <impl/heap/Irida_Handles.hpp>
#include <impl/heap/Irida_PeerFiles.hpp>
#include <impl/mpi/Irida_Communicator.hpp>
#include <impl/mpi/Irida_PeerGroup.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace Irida::Impl {

/// When other GPUs see what a kernel writes to device memory: after a release, or after the kernel.
enum class Grain { Fine, Coarse };

/// This rank's segment of memory, its mappings of its peers' segments, and the status page.
class Segments {
 public:
  /// Collective over `comm`; fails on all ranks or on none. Each rank also gets
  /// `host_workspace_bytes` of zeroed host memory on the status page.
  Segments(Communicator& comm, const PeerGroup& peers, Platform platform, std::size_t bytes,
           std::size_t host_workspace_bytes, Grain grain = Grain::Fine);
  Segments(const Segments&) = delete;
  Segments& operator=(const Segments&) = delete;
  /// Not collective.
  ~Segments();

  /// Zeroes a part of this rank's segment, which is needed before its first use.
  void prepare(std::size_t offset, std::size_t bytes);

  std::byte* base() const { return m_base; }
  PeerTable peer_table() const;
  /// The same by the peers' indices in place of their ranks.
  PeerTable group_table() const;
  StatusPageHandle status_page() const { return m_status_page_handle; }
  std::span<RankStatus> statuses() const { return m_statuses; }
  RankStatus& status() const {
    return m_statuses[static_cast<std::size_t>(m_status_page_handle.index)];
  }
  /// The scratch areas of consecutive peers follow each other.
  Region host_workspace_memory() const { return m_host_workspace; }

 private:
  void create(std::size_t status_page_bytes, int peers, Grain grain);
  MemoryHandle share_device_memory(const PeerGroup& peers, Grain grain) const;
  void open_status_page(PeerFiles& status_pages, std::size_t status_page_bytes, int peers);
  void add_peer(int rank, std::byte* memory);
  std::byte* pin(std::byte* memory, std::size_t bytes);
  void pin_segment(std::byte* memory);
  void reserve_up_to(std::size_t end);
  void release() noexcept;

  Platform m_platform;
  std::size_t m_bytes;
  int m_ranks_on_node;
  std::byte* m_base = nullptr;
  std::size_t m_reserved = 0;
  std::vector<std::ptrdiff_t> m_offsets;  ///< by rank, and then by index among the peers
  std::byte* m_device_offsets = nullptr;

  std::vector<SharedMemory> m_host_segments;  ///< this rank's first
  std::vector<std::byte*> m_opened_on_gpu;
  std::vector<std::byte*> m_pinned;

  SharedMemory m_status_page;
  StatusPageHandle m_status_page_handle;
  std::span<RankStatus> m_statuses;
  Region m_host_workspace;
};

}  // namespace Irida::Impl
