#pragma once

#include <impl/Irida_ContextState.hpp>
#include <impl/remote/Irida_AccessMessage.hpp>
#include <impl/remote/Irida_InboxFeeder.hpp>

#include <array>
#include <deque>
#include <optional>
#include <vector>

namespace Irida::Impl {

/// The receiving side of remote access. It carries out other ranks' requests on this rank's heap,
/// itself or through the GPU's Inbox, and replies. It has a fixed number of *desks*, each for one
/// request, so its memory and its receives in flight do not grow with the number of ranks.
class AccessServer {
 public:
  explicit AccessServer(const ContextState& state);

  /// Empty unless the heap is in GPU memory.
  Inbox inbox() const { return m_feeder ? m_feeder->inbox() : Inbox{}; }

  /// Returns whether anything is under way. It begins no new request unless it `listens`.
  bool advance(bool listens);
  /// Gives up the requests that it has, and stops listening.
  void shut_down() noexcept;

 private:
  static constexpr int desk_count = 8;
  static constexpr int jobs_per_desk = BulkSlot::max_bytes / InboxJob::max_bytes;
  static_assert(jobs_per_desk * InboxJob::max_accesses >= AccessHead::max_count);
  static_assert(std::uint64_t{desk_count} * jobs_per_desk < InboxPage::ring_size);

  /// What the GPU reaches too.
  struct DeskMemory {
    alignas(256) std::array<std::byte, max_access_message_bytes> message;
    std::array<InboxJob, jobs_per_desk> jobs;
  };
  struct Desk {
    DeskMemory* memory = nullptr;
    int rank = 0;
    int jobs = 0;  ///< that the GPU has been given
    bool has_replied = false;
    MPI_Request request = MPI_REQUEST_NULL;
    Watch watch;
    TimeOut gpu_time_out;

    AccessHead& head() const { return *reinterpret_cast<AccessHead*>(memory->message.data()); }
    Access* accesses() const { return reinterpret_cast<Access*>(&head() + 1); }
    BulkAccess& bulk() const { return *reinterpret_cast<BulkAccess*>(&head() + 1); }
    std::span<std::byte> bulk_bytes() const;
  };

  void listen(Desk& desk);
  void begin(Desk& desk);
  void give_to_gpu(Desk& desk);
  bool gpu_is_done(Desk& desk);
  void reply(Desk& desk);
  /// Returns whether the desk is free again.
  bool finish(Desk& desk);

  template <class T>
  T* for_gpu(T* address) const;

  const ContextState& m_state;
  Communicator& m_comm;
  Buffer m_memory;
  std::array<Desk, desk_count> m_desks;
  std::vector<Desk*> m_free;
  std::deque<Desk*> m_listening;  ///< in the order in which MPI fills them
  std::vector<Desk*> m_busy;
  std::optional<InboxFeeder> m_feeder;
};

}  // namespace Irida::Impl
