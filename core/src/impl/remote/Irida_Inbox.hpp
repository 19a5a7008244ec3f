#pragma once

// How other nodes' accesses reach a heap in GPU memory. Only the GPU's own atomics are atomic with
// those of the peers, so the progress thread hands the accesses to the GPU, as jobs in host memory.
//
// A small kernel in a stream of its own takes the jobs. It is launched when there are some, and
// soon ends, so that a fence of the whole GPU does too. But it may be unable to start: the user's
// kernel may fill the GPU, and CUDA holds it up while it loads a kernel or frees memory. If the
// running kernel waits for another node meanwhile, that could be a deadlock. So a thread that waits
// for another node also takes jobs, once they are *overdue*.

#include <impl/remote/Irida_Access.hpp>
#include <impl/sync/Irida_Wait.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// Some accesses to elements, or else a part of a bulk access.
struct alignas(64) InboxJob {
  static constexpr int max_accesses = 128;
  static constexpr std::int64_t max_bytes = 32 << 10;

  Access* accesses;
  const BulkAccess* bulk;
  std::byte* packed;   ///< all bytes of the bulk access
  std::int64_t first;  ///< of those bytes
  std::int64_t count;  ///< of bytes, or of accesses
  std::uint64_t is_done;
};

/// The part of an inbox that is in host memory.
struct InboxPage {
  /// More than the jobs that can be unfinished at one time.
  static constexpr std::uint64_t ring_size = 128;

  alignas(64) std::uint64_t published;  ///< how many jobs there have been
  alignas(64) std::uint64_t overdue;    ///< and how many of those are
  alignas(64) std::uint64_t ended_launch;
  alignas(64) std::uint64_t ring[ring_size];  ///< the addresses of the latest
};

struct Inbox {
  static constexpr int teams = 16;
  static constexpr int team_size = InboxJob::max_accesses;

  InboxPage* page = nullptr;         ///< null if the host carries the accesses out
  std::uint64_t* claimed = nullptr;  ///< how many jobs have been taken; in the GPU's memory
  std::byte* heap = nullptr;

  /// Takes one of the first `limit` jobs; null if none is left.
  KOKKOS_FORCEINLINE_FUNCTION InboxJob* claim(const std::uint64_t& limit) const {
    const std::uint64_t end = poll_flag(&limit);
    std::uint64_t next = load_relaxed(*claimed);
    if (next >= end) return nullptr;
    acquire_after_polling();
    while (next < end) {
      // An entry of the ring stays only until its job is taken, so it is read first.
      const std::uint64_t address = load_relaxed(page->ring[next % InboxPage::ring_size]);
      const std::uint64_t found =
          Arch::compare_exchange(claimed, next, next + 1, MemoryOrder::AcqRel, MemoryScope::System);
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      if (found == next) return reinterpret_cast<InboxJob*>(address);
      next = found;
    }
    return nullptr;
  }

  /// `Fast` spends registers on dense copies.
  template <bool Fast, class Team>
  KOKKOS_FORCEINLINE_FUNCTION void run(const Team& team, InboxJob& job) const {
    const auto workers = workers_of(team);
    if (job.bulk == nullptr) {
      Access* accesses = job.accesses;
      for_each(workers, job.count, [&](std::int64_t i) {
        const Access access = accesses[i];
        accesses[i].value = carry_out(heap, access);
      });
    } else {
      const BulkAccess& bulk = *job.bulk;
      std::byte* packed = job.packed + job.first;
      const std::int64_t first = bulk.first_byte + job.first;
      if (Fast && bulk.array.is_dense(bulk.order)) {
        std::byte* place = bulk.array.data + first;
        copy_bytes(workers, bulk.is_put ? place : packed, bulk.is_put ? packed : place, job.count);
      } else {
        copy_packed_bytes(workers, bulk.array, bulk.order, first, job.count, packed, !bulk.is_put);
      }
    }
    barrier_before_release(team);
    if (workers.index == 0) store_release(job.is_done, 1);
  }

  /// For a thread that waits for another node.
  KOKKOS_FORCEINLINE_FUNCTION void run_overdue_job() const {
    if (InboxJob* job = claim(page->overdue)) run<false>(SingleThread{}, *job);
  }

  /// The work of team `index` in the inbox's own kernel. `launch` counts its launches.
  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void serve(const Team& team, int index, std::uint64_t launch) const {
    constexpr int max_jobs = 256;
    constexpr int max_idle_polls = 128;
    InboxJob* job_of_cpu = nullptr;
    InboxJob*& shared_job = *reinterpret_cast<InboxJob**>(
        Arch::team_shared_memory<sizeof(void*)>(reinterpret_cast<std::byte*>(&job_of_cpu)));
    const bool leads = workers_of(team).index == 0;
    for (int jobs = 0; jobs < max_jobs; ++jobs) {
      if (leads) {
        InboxJob* found = nullptr;
        for (int polls = 0; found == nullptr && polls < max_idle_polls; ++polls)
          found = claim(page->published);
        shared_job = found;
      }
      team.team_barrier();
      InboxJob* job = shared_job;
      if (job == nullptr) break;
      run<true>(team, *job);
    }
    if (leads && index == 0) store_release(page->ended_launch, launch);
  }
};

}  // namespace Irida::Impl
