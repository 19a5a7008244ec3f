#pragma once

// The memory through which collectives synchronise and stage data. It is a row of channels, each of
// which one team uses at a time, together with the same channel of every other rank.

#include <impl/backend/Irida_Platform.hpp>
#include <impl/heap/Irida_Handles.hpp>
#include <impl/sync/Irida_Packet.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

class ContextState;

/// What a rank tells another in one handshake.
struct alignas(32) Header {
  Packet call;  ///< its signature, numbered with the handshake; the low half is written last
  std::int64_t in_and_flags;
  std::int64_t out;
};

/// A team's record of a rank's last header.
struct RankBuffers {
  const std::byte* in;
  std::byte* out;
  std::uint32_t flags;
};

/// The start of a channel. A table of Peers for host teams, the mailboxes, the packets and two
/// staging buffers follow.
struct ChannelHead {
  alignas(128) std::uint64_t handshakes;  ///< completed so far; private to this rank
  std::uint64_t packet_rounds;            ///< how many of those sent their data in packets
  alignas(128) std::uint64_t next_ticket;
  std::uint64_t now_serving;
};

struct Workspace {
  /// The space before the first channel, and before the data in a staging buffer.
  static constexpr std::int64_t margin = 128;

  /// The packets of one handshake on a channel. A GPU's team has a thread for one in every 4.
  static constexpr int packets = 2048;
  /// No packet's number is older than this many rounds.
  static constexpr std::uint64_t rounds_per_renumbering = 1 << 16;
  static constexpr int packets_per_thread_shift = 2;

  std::byte* base;
  Region heap;  ///< where peers can reach a user's data
  PeerTable peers;
  StatusPageHandle status_page;
  CollectiveTuning tuning;
  std::int64_t channel_bytes;
  std::int64_t headers_offset;
  std::int64_t packets_offset;
  std::int64_t staging_offset;
  std::int64_t staging_bytes;  ///< for data
  int rank;
  int channels;
  int xcds;
  /// Each rank has 2 to this power of a channel's packets; 0 if the channels have none.
  int packet_shift;
  /// On a CPU a rank posts one header for all, in the cache line that starts its staging buffer, so
  /// that a short message travels with its flag. A GPU should poll only its own memory, and gets a
  /// header from each rank in a mailbox.
  bool header_in_staging;
  bool has_atomics;
  bool in_device_memory;
};

/// One without channels, among this rank's peers. A rank in it is an index among them.
Workspace workspace_among_peers(const ContextState& state);

/// Gives `space` `channels` channels that each stage `staging_bytes`, but no `base` yet.
Workspace lay_out_workspace(Workspace workspace, HeapKind kind, int channels,
                            std::int64_t staging_bytes, bool with_packets = false);

/// A workspace of up to `channels` channels that fills `memory`, which must be zeroed on all ranks.
Workspace fit_workspace(const Workspace& blank, HeapKind kind, Region memory, int channels);

}  // namespace Irida::Impl
