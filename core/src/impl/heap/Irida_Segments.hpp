#pragma once

#include <impl/heap/Irida_Buffer.hpp>
#include <impl/heap/Irida_Handles.hpp>
#include <impl/heap/Irida_PeerFiles.hpp>
#include <impl/os/Irida_Ticker.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace Irida::Impl {

/// When other GPUs see what a kernel writes to device memory: in fine-grained memory after a
/// release, and in coarse-grained memory only after the kernel has ended.
enum class Grain { Fine, Coarse };

/// The memory behind a heap. Each rank allocates one block, its segment, and maps the segments of
/// its peers. The peers also map one status page, which the first of them creates: a
/// StatusPageHeader, then a RankStatus for each peer, then a host workspace for each peer.
class Segments {
 public:
  /// Collective over `comm`; fails on all ranks or on none. The segment has `bytes`, and each
  /// rank's host workspace `host_workspace_bytes`.
  Segments(Communicator& comm, const PeerGroup& peers, Platform platform, std::size_t bytes,
           std::size_t host_workspace_bytes, Grain grain);

  /// Not collective. Waits for this rank's GPU.
  ~Segments();

  /// Reserves and zeroes a part of this rank's segment. No part may be used before that.
  void prepare(std::byte* start, std::size_t bytes);

  /// Sets the time-out of this rank's waits on the status page. No kernel may be running.
  void set_timeout(double seconds);

  /// Waits for the default stream and for Irida's last operation, if there is a GPU. It lets MPI
  /// make progress meanwhile, which a fence would not.
  void wait_for_gpu() const;

  /// The start of this rank's segment.
  std::byte* base() const { return m_base; }
  /// The offsets from this rank's segment to the others, by rank.
  const PeerTable& peer_table() const { return m_peer_table; }
  /// The same offsets, by index among the peers.
  const PeerTable& group_table() const { return m_group_table; }
  StatusPageHandle status_page() const { return m_status_handle; }
  /// Of all peers, by index.
  std::span<RankStatus> statuses() const { return m_statuses; }
  RankStatus& status() const { return m_statuses[static_cast<std::size_t>(m_status_handle.index)]; }
  /// This rank's host workspace, which starts zeroed. Those of consecutive peers follow each other.
  Region host_workspace_memory() const { return m_host_workspace; }

 private:
  Segments(Platform platform, std::size_t bytes, int ranks_on_node)
      : m_platform(std::move(platform)), m_bytes(bytes), m_ranks_on_node(ranks_on_node) {}

  void allocate_segment(bool has_peers, Grain grain);
  MemoryHandle share_device_segment(const PeerGroup& peers, Grain grain) const;
  void open_status_page(PeerFiles& files, std::size_t bytes, int peers);
  /// `segments` holds the address at which each peer's is mapped here.
  void make_tables(const std::vector<std::byte*>& segments, const PeerGroup& peers, int ranks);
  /// Returns the GPU's address of the memory, which the destructor unpins.
  std::byte* pin(std::byte* memory, std::size_t bytes);
  void pin_segment(std::byte* segment);
  /// Throws the error that is being handled again, with advice that fits its cause.
  [[noreturn]] void throw_cannot_open(int rank, bool is_on_gpu) const;
  void reserve_up_to(std::size_t end);

  Platform m_platform;
  std::size_t m_bytes;
  int m_ranks_on_node;
  std::byte* m_base = nullptr;
  std::size_t m_reserved = 0;  ///< how much of a host segment has pages behind it

  std::vector<SharedMemory> m_host_segments;  ///< this rank's first
  std::vector<std::byte*> m_opened_on_gpu;    ///< the peers' device segments
  std::vector<std::byte*> m_pinned;

  std::vector<std::ptrdiff_t> m_offsets;  ///< the entries of m_peer_table, then of m_group_table
  Buffer m_offsets_on_gpu;
  PeerTable m_peer_table;
  PeerTable m_group_table;

  SharedMemory m_status_page;
  StatusPageHandle m_status_handle;
  std::span<RankStatus> m_statuses;
  Region m_host_workspace;
  std::optional<Ticker> m_ticker;  ///< with a GPU and a time-out
};

}  // namespace Irida::Impl
