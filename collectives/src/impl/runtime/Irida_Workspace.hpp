#pragma once

// The memory through which operations synchronise and stage data. It is an array of channels. One
// team uses a channel at a time, together with the same channel of every other rank. A channel is:
//
//   ChannelHead | a host team's RankBuffers | header inboxes | packets | two staging buffers
//
// Only a GPU's channels have header inboxes, and only those in device memory have packets.

#include <impl/backend/Irida_Platform.hpp>
#include <impl/heap/Irida_Handles.hpp>
#include <impl/sync/Irida_Packet.hpp>

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

class ContextState;

/// What a rank tells another in one handshake.
struct alignas(32) Header {
  Packet call;  ///< the call's signature, with the number of the handshake as its flag
  std::int64_t in_and_flags;  ///< the offset of the input, above the HandshakeFlags
  std::int64_t out;           ///< the offset of the output
};

/// A header as its receiver keeps it: where that rank's input and output are mapped here.
struct RankBuffers {
  const std::byte* in;
  std::byte* out;
  std::uint32_t flags;
};

/// The start of a channel.
struct ChannelHead {
  alignas(128) std::uint64_t handshakes;   ///< completed so far; private to this rank
  std::uint64_t packet_rounds;             ///< how many of those used the low-latency protocol
  std::uint32_t finished_teams;            ///< of the parallel_reduce that is running; private too
  alignas(128) std::uint64_t next_ticket;  ///< a ticket lock, for Algorithm::Spinlock
  std::uint64_t now_serving;
};

/// Describes that memory to kernels, which get a copy.
struct Workspace {
  /// The room before the first channel, for the poison flag, and before each staging buffer, for a
  /// CPU's header. It is also the alignment of every part.
  static constexpr std::int64_t margin = 128;

  /// The most packets in one round of the low-latency protocol on a channel, from all ranks
  /// together.
  static constexpr int max_packets = 2048;
  /// No packet's number is older than this many rounds.
  static constexpr std::uint64_t rounds_per_renumbering = 1 << 16;

  // What a short message needs comes first: a kernel fetches its arguments a cache line at a time.
  std::byte* base;
  PeerTable peers;
  std::int64_t channel_bytes;
  std::int64_t headers_offset;
  std::int64_t packets_offset;
  int rank;
  /// In a round, a rank can send each other rank 2 to this power of packets; 0 if the channels have
  /// none.
  int packet_shift;
  StatusPageHandle status_page;
  std::int64_t staging_offset;
  std::int64_t staging_bytes;  ///< of each staging buffer
  Region heap;                 ///< where peers can reach a user's data
  CollectiveTuning tuning;
  int channels;
  int xcds;
  /// On a CPU, a rank posts one header for all to read, in the cache line before its staging
  /// buffer. A GPU should poll only its own memory, so there each rank writes to every other's
  /// inbox.
  bool header_in_staging;
  /// It is the hosts' own, in a context whose kernels use another.
  bool is_hosts_only;
  bool has_atomics;
  bool in_device_memory;
  bool runs_one_program;  ///< see ContextState
};

/// A workspace among this rank's peers that has no channels yet. Its ranks are the peers' indices.
Workspace workspace_among_peers(const ContextState& state);

/// Gives `workspace` `channels` channels that each stage `staging_bytes`, but no `base` yet. Each
/// has room for up to `packets` packets in a round, which is 0 or a power of two.
Workspace lay_out_workspace(Workspace workspace, HeapKind kind, int channels,
                            std::int64_t staging_bytes, int packets = 0);

/// A workspace of up to `channels` channels that fills `memory`, which must be zeroed on all ranks.
Workspace fit_workspace(const Workspace& blank, HeapKind kind, Region memory, int channels);

}  // namespace Irida::Impl
