#pragma once

// How a checked request is carried out. What steers the handshakes (channels, tiles and flow)
// depends only on what the signature covers, so ranks with equal signatures take the same steps.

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

/// One view of a call, as blocks.
template <int MaxRank>
struct Operand {
  StridedArray<MaxRank> block;
  std::int64_t block_stride;
  bool present;
  bool symmetric;              ///< in the heap, with no gaps between its blocks
  std::uint32_t dense_orders;  ///< a bit for each Order in which a block has no gaps

  KOKKOS_FORCEINLINE_FUNCTION bool is_dense(Order order) const {
    return (dense_orders >> static_cast<int>(order) & 1) != 0;
  }
  /// Whether peers can use it in place.
  KOKKOS_FORCEINLINE_FUNCTION bool is_zero_copy(Order order) const {
    return symmetric && is_dense(order);
  }
};

/// The part of a plan that follows from sizes alone.
struct Schedule {
  Algorithm algorithm;
  int channels;
  std::int64_t per_channel;  ///< elements of each block
  std::int64_t tile;         ///< the most of them that are staged at once; 0 if not even one fits
  std::int64_t granule;      ///< the fewest elements that fill whole cache lines; a power of two
  int packet_shift;  ///< each rank sends each other 2 to this power of packets on a channel; 0 for
                     ///< none
};

template <int MaxRank>
struct Plan {
  Operand<MaxRank> in;
  Operand<MaxRank> out;
  CollectiveTraits traits;
  Schedule schedule;
  CallId call;
  std::int64_t count;  ///< elements in a block
  std::int64_t element_bytes;
  std::int64_t stripe;  ///< the longest run that one rank owns in Flow::Shared
  Order order;          ///< the one that this rank would like
  Flow flow;
  Flow direct_flow;  ///< replaces `flow` if no rank stages or hides anything
  int root;
  int rings;
  bool in_place;
  bool must_stage;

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

KOKKOS_FORCEINLINE_FUNCTION Schedule make_schedule(const Workspace& workspace,
                                                   Collective collective,
                                                   const CollectiveConfig& config,
                                                   std::int64_t count, std::int64_t element_bytes,
                                                   std::int64_t accumulator_bytes) {
  const CollectiveTraits traits = traits_of(collective);
  const std::int64_t bytes = count * element_bytes;
  const std::int64_t blocks = traits.split_in || traits.split_out ? workspace.peers.size : 1;
  const auto asked = static_cast<std::int64_t>(config.tile_bytes);

  Schedule schedule{config.algorithm, 1, count, count, 1, 0};
  if (config.algorithm == Algorithm::Auto) {
    schedule.algorithm = traits.has_two_shot && bytes > workspace.tuning.one_shot_bytes
                             ? Algorithm::TwoShot
                             : Algorithm::OneShot;
  }
  schedule.granule =
      Workspace::margin >>
      Kokkos::countr_zero(static_cast<std::uint64_t>(element_bytes | Workspace::margin));

  if (workspace.packet_shift != 0 && schedule.algorithm == Algorithm::OneShot && asked == 0 &&
      !traits.uneven) {
    // As few for each thread as will do. One of each rank's packets is its header.
    for (int shift = workspace.packet_shift - Workspace::packets_per_thread_shift;
         shift <= workspace.packet_shift; ++shift) {
      const std::int64_t each = ((std::int64_t{8} << shift) - 8) / element_bytes;
      if (each == 0 || count > each * workspace.tuning.max_channels) continue;
      return {Algorithm::OneShot,
              static_cast<int>(divide_up(max<std::int64_t>(count, 1), each)),
              each,
              each,
              1,
              shift};
    }
  }

  // A staging buffer holds a tile of each block, padded to 16 bytes, and then any partial results.
  const std::int64_t footprint =
      blocks * element_bytes +
      (traits_of(schedule.algorithm).passes_partial_results ? accumulator_bytes : 0);
  const std::int64_t room = workspace.staging_bytes - 16 * blocks - Workspace::margin;
  if (asked == 0 && count * footprint <= min(room, workspace.tuning.bytes_per_channel)) {
    schedule.tile = max<std::int64_t>(count, 1);
    return schedule;
  }

  const std::int64_t wanted =
      asked != 0 ? asked / element_bytes : workspace.tuning.tile_bytes / footprint;
  schedule.tile = min(max<std::int64_t>(wanted, 1), max<std::int64_t>(room, 0) / footprint);
  if (schedule.tile > schedule.granule) schedule.tile &= -schedule.granule;
  if (count == 0 || schedule.tile == 0) return schedule;

  const std::int64_t channels = asked != 0
                                    ? divide_up(count, schedule.tile)
                                    : divide_up(bytes * blocks, workspace.tuning.bytes_per_channel);
  schedule.per_channel =
      align_up(divide_up(count, min<std::int64_t>(channels, workspace.tuning.max_channels)),
               schedule.granule);
  schedule.channels = static_cast<int>(divide_up(count, schedule.per_channel));
  return schedule;
}

template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void set_operand(Operand<MaxRank>& operand,
                                             const StridedArray<MaxRank>& view, bool present,
                                             bool split, int dim, const Workspace& workspace) {
  // Member by member, since most of an array's room is unused.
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
  operand.dense_orders = (operand.block.is_dense(Order::LastFastest) ? 1 : 0) |
                         (operand.block.is_dense(Order::FirstFastest) ? 2 : 0);
  operand.symmetric = contains(workspace.heap, view.data, view.span_bytes()) &&
                      (!split || operand.block_stride == operand.block.span_bytes());
}

/// Sets all that depends on the size of a block.
template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void set_count(Plan<MaxRank>& plan, const Request<MaxRank>& request,
                                           const Workspace& workspace, std::int64_t count) {
  constexpr std::int64_t stripe_bytes = 16 << 10;
  const Collective collective = request.collective;
  plan.count = count;
  plan.schedule = make_schedule(workspace, collective, request.config, count, plan.element_bytes,
                                request.accumulator_bytes);
  plan.stripe =
      request.config.ownership == Ownership::Strided
          ? max(plan.schedule.granule, (stripe_bytes / plan.element_bytes) & -plan.schedule.granule)
          : align_up(count + 1, plan.schedule.granule);

  const bool two_shot = traits_of(plan.schedule.algorithm).two_shot;
  plan.flow = traits_of(plan.schedule.algorithm).passes_partial_results ? Flow::Private
              : two_shot && plan.traits.reduces                         ? Flow::Shared
                                                                        : Flow::Pull;
  const bool pushes = plan.traits.push == Push::Always ||
                      (plan.traits.push == Push::IfFaster && workspace.tuning.push);
  plan.direct_flow = two_shot ? Flow::Shared : pushes ? Flow::Push : plan.flow;

  // In place, these two would overwrite input that other ranks have yet to read.
  const bool overwrites = plan.in_place && plan.traits.overwrites_input;
  const std::int64_t in_bytes =
      count * plan.element_bytes * (plan.traits.split_in ? workspace.peers.size : 1);
  plan.must_stage = plan.flow == Flow::Pull &&
                    (overwrites || (!two_shot && in_bytes <= workspace.tuning.eager_bytes));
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

  const auto pack = [](auto high, auto low) {
    return static_cast<std::uint64_t>(high) << 32 | static_cast<std::uint32_t>(low);
  };
  std::uint64_t hash = request.types;
  hash = hash_combine(hash, pack(request.root, static_cast<int>(request.collective) |
                                                   request.dim << 8 | request.in.rank() << 16));
  hash = hash_combine(hash, pack(config.rings, static_cast<int>(config.algorithm) |
                                                   static_cast<int>(config.ownership) << 8));
  hash = hash_combine(hash, config.tile_bytes);
  std::int64_t count = 1;
  for (int d = 0; d < request.in.rank(); ++d) {
    if (traits.uneven && d == 0) continue;
    const std::int64_t extent =
        plan.in.present ? plan.in.block.extent[d] : plan.out.block.extent[d];
    hash = hash_combine(hash, static_cast<std::uint64_t>(extent));
    count *= extent;
  }
  plan.call = {hash, 0};
  set_count(plan, request, workspace, count);
}

}  // namespace Irida::Impl
