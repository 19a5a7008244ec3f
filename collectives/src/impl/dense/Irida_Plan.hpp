#pragma once

// How a checked request is carried out. Everything that decides the sequence of handshakes (the
// channels, the tiles and the flow) follows from what the call's signature covers. So ranks with
// equal signatures make the same handshakes.

#include <impl/dense/Irida_Request.hpp>
#include <impl/runtime/Irida_TeamChannel.hpp>

#include <cstdint>

namespace Irida::Impl {

/// Who moves the data of a tile.
enum class Flow {
  Pull,    ///< each receiver reads the senders' inputs
  Push,    ///< each sender writes the receivers' outputs
  Shared,  ///< each rank does both for its share of the tile
  Private  ///< nobody touches another rank's input or output; the step passes on partial results
};

KOKKOS_FORCEINLINE_FUNCTION std::uint32_t bit_of(Order order) {
  return 1U << static_cast<int>(order);
}

/// The input or the output of a call. A view that is not split is a single block.
template <int MaxRank>
struct Operand {
  std::int64_t block_stride;   ///< bytes from one block to the next
  bool present;                ///< false for a view that only the root has
  bool symmetric;              ///< in the heap, with no gaps between its blocks
  std::uint32_t dense_orders;  ///< a bit for each Order in which a block has no gaps
  StridedArray<MaxRank> block;

  KOKKOS_FORCEINLINE_FUNCTION bool is_dense(Order order) const {
    return (dense_orders & bit_of(order)) != 0;
  }
  /// Whether peers can read and write it where it is.
  KOKKOS_FORCEINLINE_FUNCTION bool is_zero_copy(Order order) const {
    return symmetric && is_dense(order);
  }
};

/// The largest element that the low-latency protocol reduces.
inline constexpr std::int64_t max_packet_element_bytes = 32;

/// The largest element that goes in boxes.
inline constexpr std::int64_t max_box_element_bytes = 128;

/// What the box loop must be able to do for a step, if it can run that at all.
enum class BoxForm { None, Copies, Combines };

/// How a message is divided among channels and into tiles. It follows from sizes alone.
struct Schedule {
  Algorithm algorithm;  ///< never Auto
  int channels;
  std::int64_t per_channel;  ///< the elements of each block that one channel takes
  std::int64_t tile;         ///< how many of them are staged at a time; 0 if not even one fits
  std::int64_t granule = 1;  ///< the fewest elements that fill whole cache lines; a power of two
  bool in_packets = false;   ///< it takes the low-latency protocol
};

template <int MaxRank>
struct Plan {
  static constexpr bool has_even_blocks = true;

  CollectiveTraits traits;
  Schedule schedule;
  CallId call;
  std::int64_t count;  ///< elements in a block
  std::int64_t element_bytes;
  std::int64_t stripe;  ///< the longest run of elements that one rank owns in Flow::Shared
  Order order;          ///< the one that follows this rank's memory
  Flow flow;
  Flow direct_flow;  ///< replaces `flow` if all views of all ranks are zero-copy
  int root;
  int rings;
  bool in_place;
  bool must_stage;  ///< the input is staged even if peers could read it zero-copy
  // For Irida_BoxLoop.hpp. Only plan_boxes() sets these.
  bool may_use_boxes;  ///< the same on all ranks
  bool wants_boxes;
  std::uint32_t layout_flags;
  Operand<MaxRank> in;
  Operand<MaxRank> out;

  KOKKOS_FORCEINLINE_FUNCTION Piece in_piece(int block, std::int64_t first,
                                             std::int64_t length) const {
    return {in.block.data + block * in.block_stride, first, length};
  }
  KOKKOS_FORCEINLINE_FUNCTION Piece out_piece(int block, std::int64_t first,
                                              std::int64_t length) const {
    return {out.block.data + block * out.block_stride, first, length};
  }
  /// How many elements come before the block for `receiver` in the input of `sender`.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t elements_before(int receiver, int /*sender*/) const {
    return receiver * count;
  }
};

/// `count` is the number of elements in a block.
KOKKOS_FORCEINLINE_FUNCTION Schedule make_schedule(const Workspace& workspace,
                                                   Collective collective,
                                                   const CollectiveConfig& config,
                                                   std::int64_t count, std::int64_t element_bytes,
                                                   std::int64_t accumulator_bytes) {
  const CollectiveTraits traits = traits_of(collective);
  const std::int64_t bytes = count * element_bytes;
  const std::int64_t blocks = traits.is_split() ? workspace.peers.size : 1;
  const auto asked_tile = static_cast<std::int64_t>(config.tile_bytes);
  const CollectiveTuning& tuning = workspace.tuning;

  Schedule schedule{
      .algorithm = config.algorithm, .channels = 1, .per_channel = count, .tile = count};
  if (config.algorithm == Algorithm::Auto) {
    const bool is_long = traits.has_two_shot && bytes > tuning.one_shot_bytes;
    schedule.algorithm = is_long ? Algorithm::TwoShot : Algorithm::OneShot;
  }

  if (workspace.packet_shift != 0 && schedule.algorithm == Algorithm::OneShot && asked_tile == 0 &&
      !traits.uneven && (!traits.reduces || element_bytes <= max_packet_element_bytes)) {
    // The low-latency protocol. In a reduction, no word holds parts of two elements.
    const bool pads = traits.reduces && 8 % element_bytes != 0;
    const std::int64_t row = (std::int64_t{8} << workspace.packet_shift) /
                             (pads ? align_up(element_bytes, 8) : element_bytes);
    if (row > 0 && count <= row * tuning.max_channels) {
      // With a quarter of a row on each channel, a thread has at most one word to send.
      const bool spreads = row >= 4 && count <= row / 4 * tuning.max_channels;
      schedule.per_channel = schedule.tile = spreads ? row / 4 : row;
      if (count > schedule.tile)
        schedule.channels = static_cast<int>(divide_up(count, schedule.tile));
      schedule.in_packets = true;
      return schedule;
    }
  }

  // The tile loop. A staging buffer holds a tile of each block, padded to 16 bytes, and then any
  // partial results. `footprint` is what each element of a tile takes there.
  const int element_alignment_shift =
      Kokkos::countr_zero(static_cast<std::uint64_t>(element_bytes | Workspace::margin));
  schedule.granule = Workspace::margin >> element_alignment_shift;
  std::int64_t footprint = blocks * element_bytes;
  if (traits_of(schedule.algorithm).passes_partial_results) footprint += accumulator_bytes;
  const std::int64_t room = workspace.staging_bytes - 16 * blocks - Workspace::margin;
  const std::int64_t tile_bytes = traits.from_root
                                      ? min(tuning.tile_bytes, tuning.root_tile_bytes * blocks)
                                      : tuning.tile_bytes;
  if (asked_tile == 0 &&
      count * footprint <= min(min(room, tile_bytes), tuning.bytes_per_channel)) {
    schedule.tile = max<std::int64_t>(count, 1);  // one tile on one channel
    return schedule;
  }

  const std::int64_t wanted = asked_tile != 0 ? asked_tile / element_bytes : tile_bytes / footprint;
  schedule.tile = min(max<std::int64_t>(wanted, 1), max<std::int64_t>(room, 0) / footprint);
  if (schedule.tile > schedule.granule) schedule.tile &= -schedule.granule;
  if (count == 0 || schedule.tile == 0) return schedule;

  const std::int64_t useful = asked_tile != 0 ? divide_up(count, schedule.tile)
                                              : divide_up(bytes * blocks, tuning.bytes_per_channel);
  const std::int64_t channels = min<std::int64_t>(useful, tuning.max_channels);
  schedule.per_channel = align_up(divide_up(count, channels), schedule.granule);
  schedule.channels = static_cast<int>(divide_up(count, schedule.per_channel));
  return schedule;
}

template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void set_operand(Operand<MaxRank>& operand,
                                             const StridedArray<MaxRank>& view, bool present,
                                             bool split, int dim, const Workspace& workspace) {
  // Copied member by member, since most of an array's room is unused.
  operand.block.data = view.data;
  operand.block.element_bytes = view.element_bytes;
  operand.block.used = view.used;
  operand.block_stride = 0;
  operand.present = present;
  for (int d = 0; d < view.rank(); ++d) {
    const bool is_split = split && d == dim;
    operand.block.extent[d] = is_split ? view.extent[d] / workspace.peers.size : view.extent[d];
    operand.block.stride[d] = view.stride[d];
    if (is_split) operand.block_stride = operand.block.extent[d] * view.stride[d];
  }
  operand.dense_orders =
      (operand.block.is_dense(Order::LastFastest) ? bit_of(Order::LastFastest) : 0) |
      (operand.block.is_dense(Order::FirstFastest) ? bit_of(Order::FirstFastest) : 0);
  operand.symmetric = contains(workspace.heap, view.data, view.span_bytes()) &&
                      (!split || operand.block_stride == operand.block.span_bytes());
}

/// Sets everything that depends on `count`, the number of elements in a block.
template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void set_count(Plan<MaxRank>& plan, const Request<MaxRank>& request,
                                           const Workspace& workspace, std::int64_t count) {
  constexpr std::int64_t stripe_bytes = 16 << 10;
  plan.count = count;
  plan.may_use_boxes = plan.wants_boxes = false;
  plan.schedule = make_schedule(workspace, request.collective, request.config, count,
                                plan.element_bytes, request.accumulator_bytes);
  const std::int64_t granule = plan.schedule.granule;
  plan.stripe = align_up(count + 1, granule);  // longer than any share
  if (request.config.ownership == Ownership::Strided)
    plan.stripe = max(granule, (stripe_bytes / plan.element_bytes) & -granule);

  const AlgorithmTraits algorithm = traits_of(plan.schedule.algorithm);
  plan.flow = algorithm.two_shot && plan.traits.reduces ? Flow::Shared : Flow::Pull;
  if (algorithm.passes_partial_results) plan.flow = Flow::Private;
  const Push push = plan.traits.push;
  const bool pushes = push == Push::Always || (push == Push::IfFaster && workspace.tuning.push);
  plan.direct_flow = pushes ? Flow::Push : plan.flow;
  if (algorithm.two_shot) plan.direct_flow = Flow::Shared;

  const bool overwrites = plan.in_place && plan.traits.overwrites_input;
  const std::int64_t blocks = plan.traits.split_in ? workspace.peers.size : 1;
  const bool is_eager =
      !algorithm.two_shot && count * plan.element_bytes * blocks <= workspace.tuning.eager_bytes;
  plan.must_stage = plan.flow == Flow::Pull && (overwrites || is_eager);
}

/// Leaves a hash of the request in plan.call, with the number 0 of a call inside a kernel.
template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void make_plan(Plan<MaxRank>& plan, const Request<MaxRank>& request,
                                           const Workspace& workspace) {
  const CollectiveTraits traits = traits_of(request.collective);
  const CollectiveConfig& config = request.config;
  const int rank = workspace.rank;
  set_operand(plan.in, request.in, request.has_in(rank), traits.split_in, request.dim, workspace);
  set_operand(plan.out, request.out, request.has_out(rank), traits.split_out, request.dim,
              workspace);
  plan.traits = traits;
  plan.element_bytes = request.in.element_bytes;
  plan.order = plan.in.present ? plan.in.block.natural_order() : plan.out.block.natural_order();
  plan.root = request.root;
  plan.rings = config.rings;

  // In place: the views coincide, or the smaller is this rank's block of the larger.
  const int own = traits.split_in != traits.split_out ? rank : 0;
  plan.in_place =
      plan.in.present && plan.out.present &&
      plan.in_piece(own, 0, 0).data == plan.out_piece(own, 0, 0).data &&
      (traits.split_in == traits.split_out ? same_strides(request.in, request.out)
                                           : same_strides(plan.in.block, plan.out.block));

  // The signature covers all that the ranks must agree on. Small values share a round of hashing.
  const auto pack = [](auto high, auto low) {
    return static_cast<std::uint64_t>(high) << 32 | static_cast<std::uint32_t>(low);
  };
  const int shape =
      static_cast<int>(request.collective) | request.dim << 8 | request.in.rank() << 16;
  const int method = static_cast<int>(config.algorithm) | static_cast<int>(config.ownership) << 8;
  std::uint64_t hash = hash_combine(request.types, pack(request.root, shape),
                                    pack(config.rings, method), config.tile_bytes);
  std::int64_t count = 1;
  for (int d = 0; d < request.in.rank(); ++d) {
    if (traits.uneven && d == 0) continue;
    const std::int64_t extent =
        plan.in.present ? plan.in.block.extent[d] : plan.out.block.extent[d];
    hash = hash_combine(hash, extent);
    count *= extent;
  }
  plan.call = {hash, 0};
  set_count(plan, request, workspace, count);
}

}  // namespace Irida::Impl
