#pragma once

// The one synchronisation that all collectives use.
//
// In an exchange, every rank posts a header with a release and then acquires every other rank's.
// The flag in a header is the number of the exchange on that lane, so it has one writer and only
// grows; the count lives in the lane, so a replayed graph goes on counting. A header holds only the
// number's low half, which is enough because it is rewritten in every second exchange.
//
// Exchange k uses the slot and mailboxes of k's parity. That slot may be written, by any rank,
// between finishing exchange k - 1 and posting k, and read between finishing k and posting k + 1.
// Reads cannot meet the next writes: those follow exchange k + 1, which every reader has posted.
//
// No exchange can deadlock, for any league: a rank posts before it waits, and teams take their
// lanes in ascending order, so the lowest unfinished lane is running on every rank.

#include <impl/copy/Irida_Copy.hpp>
#include <impl/copy/Irida_Workers.hpp>
#include <impl/runtime/Irida_Channel.hpp>
#include <impl/runtime/Irida_Maps.hpp>
#include <impl/runtime/Irida_Workspace.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// Bits that a rank posts about itself. An exchange returns their OR over all ranks.
struct Trait {
  static constexpr std::uint32_t tiled = 1;          ///< it stages something, a tile at a time
  static constexpr std::uint32_t in_staged = 2;      ///< its input is in its slot
  static constexpr std::uint32_t in_exposed = 4;     ///< peers read its user's input in place
  static constexpr std::uint32_t out_hidden = 8;     ///< peers cannot write its user's output
  static constexpr std::uint32_t last_fastest = 16;  ///< the Order in which it numbers elements
  static constexpr std::uint32_t first_fastest = 32;
  static constexpr std::uint32_t failed = 64;  ///< never posted: the exchange with it failed
  static constexpr int bits = 8;
};

/// All threads of the team make every call.
template <class Team>
class Lane : public LaneSite {
 public:
  /// Includes a team barrier. Check ok() before anything else. A team that will make no exchange
  /// can say so, which spares it a read that is slow where the workspace is host memory.
  KOKKOS_FORCEINLINE_FUNCTION Lane(const Team& team, const Workspace& workspace, int index,
                                   CallId call, bool will_exchange = true)
      : LaneSite(workspace, index, call),
        m_team(team),
        m_index(index),
        m_track(index),
        m_first_partner(first_partner(rank(), index, size())) {
    constexpr std::size_t table_bytes = sizeof(std::uint64_t) + max_gpu_peers * sizeof(Peer);
    std::byte* table = Arch::team_memory<table_bytes>(memory() + sizeof(LaneHead));
    auto* count = reinterpret_cast<std::uint64_t*>(table);
    m_peers = reinterpret_cast<Peer*>(count + 1);
    // One thread looks, so that the team cannot split over a failure that comes just now.
    if (workers().index == 0) {
      const std::uint64_t exchanges = will_exchange ? head().exchanges : 0;
      *count = will_exchange && is_poisoned() ? dead : exchanges;
    }
    m_team.team_barrier();
    m_exchanges = *count;
  }

  KOKKOS_FORCEINLINE_FUNCTION bool ok() const { return m_exchanges != dead; }
  KOKKOS_FORCEINLINE_FUNCTION int index() const { return m_index; }
  KOKKOS_FORCEINLINE_FUNCTION const Team& team() const { return m_team; }
  KOKKOS_FORCEINLINE_FUNCTION auto workers() const { return workers_of(m_team); }
  /// Puts the waits in the trace's row `track`, not in that of the lane.
  KOKKOS_FORCEINLINE_FUNCTION void trace_as(int track) { m_track = track; }
  /// The rank to deal with at `step`, from 0 to size() - 1.
  KOKKOS_FORCEINLINE_FUNCTION int partner(int step) const {
    return wrap(m_first_partner + step, size());
  }
  /// What each rank offered in the last exchange.
  KOKKOS_FORCEINLINE_FUNCTION const Peer* peers() const { return m_peers; }

  /// The data of this rank's slot for the exchange `ahead` of the last one.
  KOKKOS_FORCEINLINE_FUNCTION std::byte* slot(int ahead) const {
    const auto parity = static_cast<std::int64_t>((m_exchanges + ahead) & 1);
    return memory() + space().slots_offset + parity * (Workspace::margin + space().slot_bytes) +
           Workspace::margin;
  }

  /// Where to stage `bytes` for the next exchange: right behind the header if they fit there.
  KOKKOS_FORCEINLINE_FUNCTION std::byte* outbox(std::int64_t bytes) const {
    constexpr auto header_bytes = static_cast<std::int64_t>(sizeof(Header));
    const bool fits = space().posts_in_slot && bytes <= header_bytes;
    return slot(1) - (fits ? Workspace::margin - header_bytes : 0);
  }

  /// Posts `offer` and fills peers(), passing each entry through adjust(rank, entry). Everything
  /// that any rank's team did before is visible to every rank's team after. `expected_bytes` is how
  /// much the others are likely to have staged.
  template <class Adjust>
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t exchange(const Peer& offer, std::int64_t expected_bytes,
                                                     const Adjust& adjust) {
    ++m_exchanges;
    barrier_before_release(m_team);
    const auto me = workers();
    if (space().posts_in_slot) {
      if (me.index == 0) post_header(*slot_header(), offer);
    } else {
      IRIDA_IMPL_UNROLL(1)
      for (int step = me.index; step < size(); step += me.count) {
        if (partner(step) != rank())
          post_header(*on(partner(step), mailbox(rank(), m_exchanges)), offer);
      }
    }
    begin_span(space().board, m_team, m_track, SpanName::Wait);
    IRIDA_IMPL_UNROLL(1)
    for (int step = me.index; step < size(); step += me.count) {
      const int other = partner(step);
      Peer peer = other == rank() ? offer : receive(other, expected_bytes);
      adjust(other, peer);
      m_peers[other] = peer;
    }
    if (me.index == 0) head().exchanges = m_exchanges;
    m_team.team_barrier();
    end_span(space().board, m_team, m_track, SpanName::Wait);

    std::uint32_t traits = 0;
    IRIDA_IMPL_UNROLL(1)
    for (int other = 0; other < size(); ++other) traits |= m_peers[other].traits;
    return traits;
  }

  /// An exchange that only synchronises. False if it failed.
  KOKKOS_FORCEINLINE_FUNCTION bool exchange() {
    return (exchange({space().base, space().base, 0}, 0, [](int, Peer&) {}) & Trait::failed) == 0;
  }

  /// Takes the ticket lock of `owner`'s lane for the team. False if that failed.
  KOKKOS_FORCEINLINE_FUNCTION bool lock(int owner) {
    m_team.team_barrier();  // all threads have read the table
    if (workers().index == 0) {
      LaneHead& theirs = *on(owner, &head());
      const std::uint64_t ticket = Arch::fetch<AtomicOp::Add>(
          &theirs.next_ticket, std::uint64_t{1}, MemoryOrder::Relaxed, MemoryScope::System);
      const bool served = acquire(owner, ticket, [&] { return poll_flag(&theirs.now_serving); });
      m_peers[owner].traits = served ? 0 : Trait::failed;
    }
    m_team.team_barrier();
    return m_peers[owner].traits == 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION void unlock(int owner) {
    barrier_before_release(m_team);
    std::uint64_t& serving = on(owner, &head())->now_serving;
    if (workers().index == 0) publish(serving, peek(serving) + 1);
  }

 private:
  static constexpr std::uint64_t dead = ~std::uint64_t{0};

  KOKKOS_FORCEINLINE_FUNCTION Header* slot_header() const {
    return reinterpret_cast<Header*>(slot(0) - Workspace::margin);
  }

  /// Addresses travel as distances from the workspace, which are the same in every process.
  KOKKOS_FORCEINLINE_FUNCTION void post_header(Header& header, const Peer& offer) const {
    const auto distance = [&](const std::byte* address) {
      return address_of(address) - address_of(space().base);
    };
    header.in_and_traits =
        static_cast<std::int64_t>(distance(offer.in) << Trait::bits | offer.traits);
    header.out = static_cast<std::int64_t>(distance(offer.out));
    const Packet call = Packet::of(m_exchanges, signature());
    Arch::store(&header.call.high, call.high, MemoryOrder::Relaxed, MemoryScope::System);
    publish(header.call.low, call.low);
  }

  KOKKOS_FORCEINLINE_FUNCTION Peer receive(int sender, std::int64_t expected_bytes) const {
    std::byte* base = on(sender, space().base);
    const Header& header =
        space().posts_in_slot ? *on(sender, slot_header()) : *mailbox(sender, m_exchanges);
    // On a CPU, a few cache lines of data can be on their way together with the flag's.
    constexpr std::int64_t most_prefetched = 512;
    const std::int64_t prefetched =
        outbox(expected_bytes) == slot(1) && expected_bytes <= most_prefetched ? expected_bytes : 0;
    Packet call{};
    const bool arrived = acquire(sender, m_exchanges, [&] {
      Arch::prefetch(on(sender, slot(0)), prefetched);
      call.high = peek(header.call.high);
      call.low = poll_flag(&header.call.low);
      return call.number(m_exchanges);
    });
    if (!arrived) return {base, base, Trait::failed};
    const std::int64_t in_and_traits = header.in_and_traits;
    const std::int64_t out = header.out;
    if (!agrees(sender, call.data())) return {base, base, Trait::failed};
    return {shifted(base, in_and_traits >> Trait::bits), shifted(base, out),
            static_cast<std::uint32_t>(in_and_traits) & ((1U << Trait::bits) - 1)};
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
  Peer* m_peers;
  std::uint64_t m_exchanges;
  int m_index;
  int m_track;
  int m_first_partner;
};

}  // namespace Irida::Impl
