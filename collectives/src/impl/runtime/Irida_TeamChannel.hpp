#pragma once

// The handshake: the one way in which the dense collectives and the fused GEMMs synchronise.
//
// In a handshake, every rank posts a header with a release, and then acquires every other rank's.
// The flag in a header is the number of the handshake on that channel, so it has one writer and
// only grows. The count is kept in the channel's memory, so a replayed graph goes on counting. A
// header holds only the number's low 32 bits, which is enough because every second handshake
// rewrites it.
//
// A channel has two staging buffers and two sets of header inboxes, and handshake k uses those of
// k's parity. Any rank may write that staging buffer between finishing handshake k - 1 and posting
// its header for k, and read it between finishing k and posting k + 1. The next writes to it follow
// handshake k + 1, for which every reader has posted, so they cannot meet those reads.
//
// No handshake can deadlock, however few teams there are: a rank posts before it waits, and teams
// take their channels in ascending order, so the lowest unfinished channel runs on every rank.

#include <impl/copy/Irida_Copy.hpp>
#include <impl/copy/Irida_Workers.hpp>
#include <impl/runtime/Irida_Channel.hpp>
#include <impl/runtime/Irida_Workspace.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// What a rank says about itself in its header. A handshake returns the OR of all ranks' flags.
struct HandshakeFlag {
  static constexpr std::uint32_t tiled = 1;      ///< it stages something, so it goes tile by tile
  static constexpr std::uint32_t in_staged = 2;  ///< its input is in its staging buffer
  static constexpr std::uint32_t in_zero_copy = 4;     ///< peers read the user's input where it is
  static constexpr std::uint32_t out_unreachable = 8;  ///< peers cannot write the user's output
  static constexpr std::uint32_t last_fastest = 16;    ///< the Order in which it numbers elements
  static constexpr std::uint32_t first_fastest = 32;
  static constexpr std::uint32_t failed = 64;  ///< set by a receiver whose wait for it has failed
  static constexpr std::uint32_t wants_boxes = 128;  ///< it asks all to leave the tile loop
  static constexpr int bits = 8;
};

/// A channel while a team is using it. All threads of the team make every call.
template <class Team>
class TeamChannel : public Channel {
 public:
  /// Includes a team barrier. Check ok() before anything else. A team that will make no handshake
  /// can say so, and then skips reading the channel's count, which is slow in pinned host memory.
  KOKKOS_FORCEINLINE_FUNCTION TeamChannel(const Team& team, const Workspace& workspace, int index,
                                          CallId call, bool will_handshake = true)
      : Channel(workspace, index, call),
        m_team(team),
        m_index(index),
        m_track(index),
        m_first_partner(first_partner(rank(), index, size())) {
    constexpr std::size_t table_bytes = sizeof(std::uint64_t) + max_gpu_peers * sizeof(RankBuffers);
    std::byte* table = Arch::team_shared_memory<table_bytes>(memory() + sizeof(ChannelHead));
    auto* count = reinterpret_cast<std::uint64_t*>(table);
    m_buffers = reinterpret_cast<RankBuffers*>(count + 1);
    // One thread reads for all. Otherwise a failure at this moment could make only some return.
    if (workers().index == 0) {
      const std::uint64_t handshakes = will_handshake ? head().handshakes : 0;
      *count = will_handshake && is_poisoned() ? dead : handshakes;
    }
    m_team.team_barrier();
    m_handshakes = *count;
  }

  KOKKOS_FORCEINLINE_FUNCTION bool ok() const { return m_handshakes != dead; }
  KOKKOS_FORCEINLINE_FUNCTION int index() const { return m_index; }
  KOKKOS_FORCEINLINE_FUNCTION const Team& team() const { return m_team; }
  KOKKOS_FORCEINLINE_FUNCTION auto workers() const { return workers_of(m_team); }
  /// Puts the waits in the trace's row `track`, not in that of the channel.
  KOKKOS_FORCEINLINE_FUNCTION void trace_as(int track) { m_track = track; }
  /// The rank to deal with at `step`, from 0 to size() - 1.
  KOKKOS_FORCEINLINE_FUNCTION int partner(int step) const {
    return wrap(m_first_partner + step, size());
  }
  /// What each rank offered in the last handshake.
  KOKKOS_FORCEINLINE_FUNCTION const RankBuffers* buffers() const { return m_buffers; }

  /// This rank's staging buffer for the last handshake (`ahead` 0), the next (1), and so on.
  KOKKOS_FORCEINLINE_FUNCTION std::byte* staging(int ahead) const {
    const auto parity = static_cast<std::int64_t>((m_handshakes + ahead) & 1);
    return memory() + workspace().staging_offset +
           parity * (Workspace::margin + workspace().staging_bytes) + Workspace::margin;
  }

  /// Where to stage `bytes` for the next handshake. On a CPU, a few bytes go right behind the
  /// header, so that they travel in the flag's cache line.
  KOKKOS_FORCEINLINE_FUNCTION std::byte* outbox(std::int64_t bytes) const {
    constexpr auto header_bytes = static_cast<std::int64_t>(sizeof(Header));
    const bool fits = workspace().header_in_staging && bytes <= header_bytes;
    return staging(1) - (fits ? Workspace::margin - header_bytes : 0);
  }

  /// Posts `offer` with a release, acquires every other rank's, and keeps them in buffers() after
  /// calling adjust(rank, entry) on each. So all that any rank's team did before is visible to
  /// every rank's team afterwards. `expected_bytes` of the others' staged data may be prefetched.
  template <class Adjust>
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t handshake(const RankBuffers& offer,
                                                      std::int64_t expected_bytes,
                                                      const Adjust& adjust) {
    post(offer);
    return wait(offer, adjust, [&](int other, std::byte* base) {
      const Header* header = receive(other, expected_bytes);
      if (header == nullptr) return RankBuffers{base, base, HandshakeFlag::failed};
      const std::int64_t in_and_flags = header->in_and_flags;
      return RankBuffers{
          add_bytes(base, in_and_flags >> HandshakeFlag::bits), add_bytes(base, header->out),
          static_cast<std::uint32_t>(in_and_flags) & ((1U << HandshakeFlag::bits) - 1)};
    });
  }

  /// The two halves of a handshake in which all ranks offer their staging buffers, so that nobody
  /// has to read the offers. The first begins with a team barrier, and the second ends with one.
  /// Only the team's first size() threads have anything else to do in them.
  KOKKOS_FORCEINLINE_FUNCTION void post_staging() { post({staging(1), staging(1), 0}); }
  /// False if it failed.
  template <class Adjust>
  KOKKOS_FORCEINLINE_FUNCTION bool wait_for_staging(const Adjust& adjust) {
    return wait({staging(0), staging(0), 0}, adjust, [&](int other, std::byte* base) {
             std::byte* theirs = base + (staging(0) - workspace().base);
             return RankBuffers{theirs, theirs,
                                receive(other, 0) == nullptr ? HandshakeFlag::failed : 0};
           }) == 0;
  }
  KOKKOS_FORCEINLINE_FUNCTION bool wait_for_staging() {
    return wait_for_staging([](int, RankBuffers&) {});
  }

  /// What the last handshake returned.
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t flags() const {
    std::uint32_t all = 0;
    IRIDA_IMPL_UNROLL(1)
    for (int other = 0; other < size(); ++other) all |= m_buffers[other].flags;
    return all;
  }

  /// A handshake that keeps the offers as they are. False if it failed.
  KOKKOS_FORCEINLINE_FUNCTION bool handshake(const RankBuffers& offer,
                                             std::int64_t expected_bytes) {
    return (handshake(offer, expected_bytes, [](int, RankBuffers&) {}) & HandshakeFlag::failed) ==
           0;
  }

  /// The same for one that only synchronises, and passes `own_flags`.
  KOKKOS_FORCEINLINE_FUNCTION bool handshake(std::uint32_t own_flags = 0) {
    return handshake({workspace().base, workspace().base, own_flags}, 0);
  }

  /// Acquires the ticket lock of `owner`'s channel for the team. False if that failed.
  KOKKOS_FORCEINLINE_FUNCTION bool lock(int owner) {
    m_team.team_barrier();  // all threads have read the table
    if (workers().index == 0) {
      ChannelHead& theirs = *on(owner, &head());
      const std::uint64_t ticket = Arch::fetch<AtomicOp::Add>(
          &theirs.next_ticket, std::uint64_t{1}, MemoryOrder::Relaxed, MemoryScope::System);
      const bool served = acquire(owner, ticket, [&] { return poll_flag(&theirs.now_serving); });
      m_buffers[owner].flags = served ? 0 : HandshakeFlag::failed;
    }
    m_team.team_barrier();
    return m_buffers[owner].flags == 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION void unlock(int owner) {
    barrier_before_release(m_team);
    std::uint64_t& serving = on(owner, &head())->now_serving;
    if (workers().index == 0) store_release(serving, load_relaxed(serving) + 1);
  }

 private:
  static constexpr std::uint64_t dead = ~std::uint64_t{0};

  KOKKOS_FORCEINLINE_FUNCTION void post(const RankBuffers& offer) {
    ++m_handshakes;
    const auto me = workers();
    if (workspace().header_in_staging) {
      barrier_before_release(m_team);
      if (me.index == 0) post_header(*staging_header(), offer);
      return;
    }
    // The first address is loaded while the team is still gathering.
    Header* inbox = header_inbox(rank(), m_handshakes);
    Header* target = me.index < size() ? on(partner(me.index), inbox) : nullptr;
    barrier_before_release(m_team);
    IRIDA_IMPL_UNROLL(1)
    for (int step = me.index; step < size(); step += me.count) {
      if (step != me.index) target = on(partner(step), inbox);
      if (partner(step) != rank()) post_header(*target, offer);
    }
  }

  /// offer_of(other, its workspace) waits for another rank, and returns its entry.
  template <class Adjust, class OfferOf>
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t wait(const RankBuffers& offer, const Adjust& adjust,
                                                 const OfferOf& offer_of) {
    const auto me = workers();
    begin_span(workspace().status_page, m_team, m_track, SpanName::Wait);
    IRIDA_IMPL_UNROLL(1)
    for (int step = me.index; step < size(); step += me.count) {
      const int other = partner(step);
      RankBuffers peer = other == rank() ? offer : offer_of(other, on(other, workspace().base));
      adjust(other, peer);
      m_buffers[other] = peer;
    }
    if (me.index == 0) head().handshakes = m_handshakes;
    m_team.team_barrier();
    end_span(workspace().status_page, m_team, m_track, SpanName::Wait);
    return flags();
  }

  KOKKOS_FORCEINLINE_FUNCTION Header* staging_header() const {
    return reinterpret_cast<Header*>(staging(0) - Workspace::margin);
  }

  /// Each process maps a heap at another address, so addresses are sent as offsets from the
  /// workspace. The low half of `call` is the flag, and is stored last, with a release.
  KOKKOS_FORCEINLINE_FUNCTION void post_header(Header& header, const RankBuffers& offer) const {
    const auto distance = [&](const std::byte* address) {
      return address_of(address) - address_of(workspace().base);
    };
    header.in_and_flags =
        static_cast<std::int64_t>(distance(offer.in) << HandshakeFlag::bits | offer.flags);
    header.out = static_cast<std::int64_t>(distance(offer.out));
    const Packet call = Packet::of(m_handshakes, signature());
    Arch::store(&header.call.high, call.high, MemoryOrder::Relaxed, MemoryScope::System);
    store_release(header.call.low, call.low);
  }

  /// Acquires the header of `sender`. Null if that failed, or if it is in another call.
  KOKKOS_FORCEINLINE_FUNCTION const Header* receive(int sender, std::int64_t expected_bytes) const {
    const Header& header = workspace().header_in_staging ? *on(sender, staging_header())
                                                         : *header_inbox(sender, m_handshakes);
    // On a CPU, a few cache lines of data can be on their way together with the flag's.
    const bool prefetches =
        outbox(expected_bytes) == staging(1) && expected_bytes <= max_prefetch_bytes;
    const std::int64_t prefetched = prefetches ? expected_bytes : 0;
    Packet call{};
    const bool arrived = acquire(sender, m_handshakes, [&] {
      Arch::prefetch(on(sender, staging(0)), prefetched);
      call.high = load_relaxed(header.call.high);
      call.low = poll_flag(&header.call.low);
      return call.number(m_handshakes);
    });
    return arrived && agrees(sender, call.data()) ? &header : nullptr;
  }

  /// Waits until read(), which uses poll_flag(), gives at least `wanted`, and acquires that flag.
  template <class Read>
  KOKKOS_FORCEINLINE_FUNCTION bool acquire(int other, std::uint64_t wanted,
                                           const Read& read) const {
    const bool arrived = await(other, wanted, read);
    acquire_after_polling();
    return arrived;
  }

  const Team& m_team;
  RankBuffers* m_buffers;
  std::uint64_t m_handshakes;
  int m_index;
  int m_track;
  int m_first_partner;
};

}  // namespace Irida::Impl
