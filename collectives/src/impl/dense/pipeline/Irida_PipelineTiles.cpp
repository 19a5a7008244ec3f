#include <impl/dense/pipeline/Irida_PipelineTiles.hpp>

#include <impl/dense/pipeline/Irida_Packing.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

bool stays_in_gpu_memory(Call& call, const PipelineShape& shape) {
  const bool is_short = call.plan().count * shape.element_bytes <= mpi_host_message_bytes;
  return call.instance().is_gpu && call.state().mpi_reaches_gpu() && !shape.relays &&
         (shape.avoids_host || !is_short);
}

StridedArray<max_view_rank> array_of(Region region, std::int64_t element_bytes) {
  return flat_array<max_view_rank>(region.data, element_bytes,
                                   static_cast<std::int64_t>(region.bytes) / element_bytes);
}

}  // namespace

PipelineTiles::PipelineTiles(Call& call, const HostUnevenPlan* uneven, const PipelineShape& shape)
    : m_call(call),
      m_uneven(uneven),
      m_groups(shape.groups),
      m_in_gpu_memory(stays_in_gpu_memory(call, shape)) {
  if (uneven == nullptr) return;
  // Empty blocks take no room, so that the tiles of a sparse call are long.
  int sent = 0, received = 0;
  for (int rank = 0; rank < call.state().size(); ++rank) {
    m_memory.in_places[rank] = sent;
    m_memory.out_places[rank] = received;
    sent += uneven->in_starts[rank + 1] > uneven->in_starts[rank] ? 1 : 0;
    received += uneven->out_starts[rank + 1] > uneven->out_starts[rank] ? 1 : 0;
  }
}

int PipelineTiles::place_of(bool input, int group) const {
  if (!(input ? m_plan.traits.split_in : m_plan.traits.split_out)) return 0;
  if (m_uneven == nullptr) return m_groups.starts[group];
  return (input ? m_memory.in_places : m_memory.out_places)[group];
}

bool PipelineTiles::is_zero_copy(Call& call, bool input, Order order) {
  const CallPlan& plan = call.plan();
  if (call.instance().is_gpu && !call.state().mpi_reaches_gpu()) return false;
  if (plan.traits.uneven)
    return (input ? call.request().in : call.request().out).is_dense(Order::LastFastest);
  // What arrives would overwrite what has yet to leave. A reduction receives into a buffer.
  if (input && plan.in_place && plan.traits.overwrites_input && !plan.traits.reduces) return false;
  return (input ? plan.in : plan.out).is_dense(order);
}

std::byte* PipelineTiles::for_kernels(std::byte* address) const {
  if (!contains({m_buffers.data(false), m_buffers.bytes}, address, 0)) return address;
  return m_buffers.data(m_on_gpu) + (address - m_buffers.data(false));
}

Piece PipelineTiles::piece(bool input, int rank, const PipelineTile& tile) const {
  const auto piece_in = [&](const auto& plan) {
    return input ? plan.in_piece(rank, tile.first, tile.length)
                 : plan.out_piece(rank, tile.first, tile.length);
  };
  return m_uneven != nullptr ? piece_in(*m_uneven) : piece_in(m_plan);
}

Bytes PipelineTiles::input_for(const PipelineTile& tile, int group) const {
  // A split input has a block for each member of `group`. Where only the output is split, this
  // group has gathered a block from each of its own members.
  const int block = m_plan.traits.split_in ? m_groups.starts[group] : 0;
  const int blocks =
      m_plan.traits.is_split() ? m_groups.size(m_plan.traits.split_in ? group : m_groups.mine) : 1;
  const Piece mine = piece(true, block, tile);
  std::byte* data = m_input_zero_copy ? mine.data + mine.first * m_plan.element_bytes
                                      : send_buffer(tile) + place_of(true, group) * tile.bytes;
  return {data, data + blocks * mine.length * m_plan.element_bytes};
}

Bytes PipelineTiles::output_from(const PipelineTile& tile, int group) const {
  const int block = m_plan.traits.split_out ? m_groups.starts[group] : 0;
  const int blocks = m_plan.traits.split_out ? m_groups.size(group) : 1;
  const Piece mine = piece(false, block, tile);
  std::byte* data = m_output_zero_copy ? mine.data + mine.first * m_plan.element_bytes
                                       : receive_buffer(tile) + place_of(false, group) * tile.bytes;
  return {data, data + blocks * mine.length * m_plan.element_bytes};
}

std::byte* PipelineTiles::result(const PipelineTile& tile) const {
  if (m_output_zero_copy) return output_from(tile, 0).data();
  // The input has been sent by the time there is a result, so the result can take its place.
  const int block = m_plan.traits.split_in ? m_groups.starts[m_groups.mine] : 0;
  return send_buffer(tile) + block * tile.bytes;
}

void PipelineTiles::copy_blocks(bool input, const PipelineTile& tile, std::byte* packed) const {
  const std::vector<int>& ranks = m_groups.ranks;
  const bool split = input ? m_plan.traits.split_in : m_plan.traits.split_out;
  const int blocks = split ? static_cast<int>(ranks.size()) : 1;
  // One kernel copies each run of blocks that belong to consecutive ranks and have the same length.
  for (int block = 0, run = 0; block < blocks; block += run) {
    run = 1;
    while (m_uneven == nullptr && block + run < blocks && ranks[block + run] == ranks[block] + run)
      ++run;
    const int place = m_uneven != nullptr ? place_of(input, block) : block;
    PackKernel{input ? m_plan.in : m_plan.out, m_plan.order, piece(input, ranks[block], tile), run,
               packed + place * tile.bytes,    input}
        .launch(m_call);
  }
}

void PipelineTiles::among_peers(Collective collective, Region out, Region in, int root,
                                const StepRef& step) const {
  const CallRequest request{
      .collective = collective,
      .out = array_of(out, m_plan.element_bytes),
      .in = array_of(in, m_plan.element_bytes),
      .root = root,
      .config = {traits_of(collective).reduces ? Algorithm::Auto : Algorithm::OneShot},
      .accumulator_bytes = m_call.request().accumulator_bytes};
  const Workspace& workspace = m_call.runtime().among_peers;
  CallPlan plan;
  make_plan(plan, request, workspace);
  plan.call = m_plan.call;
  plan.out.present = plan.out.present && out.data != nullptr;
  m_call.run(workspace, plan, step);
}

void PipelineTiles::broadcast_among_peers(int root, std::byte* to, Region from) const {
  among_peers(Collective::Broadcast, {to, from.bytes}, from, root, move_step(m_on_gpu));
  if (m_groups.index != root || to == nullptr) return;
  // A broadcast gives its root no output, so the root copies for itself.
  Operand<max_view_rank> bytes;
  set_operand(bytes, array_of(from, 1), true, false, 0, m_call.runtime().among_peers);
  PackKernel{bytes, m_plan.order, {from.data, 0, bytes.block.size()}, 1, to, true}.launch(m_call);
}

void PipelineTiles::collect_at_leader(const PipelineTile& tile, const StepRef& step) const {
  const CollectiveTraits& traits = m_plan.traits;
  std::byte* sent = for_kernels(send_buffer(tile));
  if (m_singles) {
    if (m_plan.in.present && !m_input_zero_copy) copy_blocks(true, tile, sent);
    return;
  }
  if (traits.from_root && m_groups.group_of[m_plan.root] != m_groups.mine) return;

  // The peers' collective takes flat arrays, so an input with gaps or blocks is packed first.
  Region source{m_memory.scratch.data(m_on_gpu),
                tile.bytes * (traits.split_in ? m_groups.ranks.size() : 1)};
  if (!traits.split_in && m_plan.in.is_dense(m_plan.order)) {
    source.data = m_plan.in.block.data + tile.first * m_plan.element_bytes;
  } else if (m_plan.in.present) {
    copy_blocks(true, tile, source.data);
  }
  if (traits.reduces)
    return among_peers(Collective::Reduce, {sent, source.bytes}, source, tile.leader, step);
  if (traits.split_out)
    return among_peers(Collective::Gather, {sent, source.bytes * m_groups.size(m_groups.mine)},
                       source, tile.leader, step);
  const std::vector<int>& peers = m_call.state().peers().ranks;
  const auto root = static_cast<int>(std::ranges::find(peers, m_plan.root) - peers.begin());
  broadcast_among_peers(root, m_groups.index == tile.leader ? sent : nullptr, source);
}

void PipelineTiles::distribute_from_leader(const PipelineTile& tile) const {
  const CollectiveTraits& traits = m_plan.traits;
  const bool has_root = m_groups.group_of[m_plan.root] == m_groups.mine;
  // In a broadcast, the root's own group hands on the data that it sent.
  const bool in_send_buffer = traits.reduces || (traits.one_view && has_root);
  std::byte* arrived = for_kernels(in_send_buffer ? result(tile) : receive_buffer(tile));
  if (m_singles) {
    if (m_plan.out.present && !m_output_zero_copy) copy_blocks(false, tile, arrived);
    return;
  }
  if (traits.to_root && !has_root) return;

  const bool unpacks =
      m_plan.out.present && (traits.split_out || !m_plan.out.is_dense(m_plan.order));
  std::byte* target = unpacks ? m_memory.scratch.data(m_on_gpu) : nullptr;
  if (m_plan.out.present && !unpacks)
    target = m_plan.out.block.data + tile.first * m_plan.element_bytes;
  const auto bytes = static_cast<std::size_t>(tile.bytes);
  if (traits.split_in) {
    among_peers(Collective::Scatter, {target, bytes},
                {arrived, bytes * m_groups.size(m_groups.mine)}, tile.leader, move_step(m_on_gpu));
  } else {
    broadcast_among_peers(tile.leader, target,
                          {arrived, bytes * (traits.split_out ? m_groups.ranks.size() : 1)});
  }
  if (unpacks) copy_blocks(false, tile, target);
}

}  // namespace Irida::Impl
