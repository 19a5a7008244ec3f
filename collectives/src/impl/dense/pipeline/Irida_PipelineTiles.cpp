#include <impl/dense/pipeline/Irida_PipelineTiles.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

/// Copies the same piece of consecutive blocks.
struct PackKernel {
  Operand<max_view_rank> operand;
  Order order;
  Piece piece;
  int blocks;
  std::byte* packed;
  bool pack;

  template <bool Interleaved>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(Workers<Interleaved> workers) const {
    IRIDA_IMPL_UNROLL(1)
    for (int b = 0; b < blocks; ++b) {
      copy_piece(workers, operand.block, operand.is_dense(order), order,
                 {piece.data + b * operand.block_stride, piece.first, piece.length},
                 packed + b * piece.length * operand.block.element_bytes, pack);
    }
  }
};

bool is_in_place(Call& call, bool input, Order order) {
  const CallPlan& plan = call.plan();
  const CallRequest& request = call.request();
  if (call.instance().is_gpu && !call.state().mpi_reaches_gpu()) return false;
  if (plan.traits.uneven) return (input ? request.in : request.out).is_dense(Order::LastFastest);
  // What arrives would overwrite what has yet to leave.
  if (input && plan.in_place && plan.traits.overwrites_input && !plan.traits.reduces) return false;
  return (input ? plan.in : plan.out).is_dense(order);
}

StridedArray<max_view_rank> row_of(Span span, std::int64_t element_bytes) {
  return flat_array<max_view_rank>(span.data, element_bytes, span.bytes / element_bytes);
}

}  // namespace

PipelineTiles::PipelineTiles(Call& call, const HostAllToAllVPlan* ragged, const Network& network,
                             const Groups& groups)
    : m_call(call),
      m_plan(call.plan()),
      m_ragged(ragged),
      m_network(network),
      m_groups(groups),
      m_on_gpu(call.instance().is_gpu),
      m_alone(groups.largest == 1),
      m_input_in_place(m_alone && m_plan.in.present && is_in_place(call, true, m_plan.order)),
      m_output_in_place(m_alone && m_plan.out.present && is_in_place(call, false, m_plan.order)) {}

bool PipelineTiles::are_in_place(Call& call, Order order) {
  return (!call.plan().in.present || is_in_place(call, true, order)) &&
         (!call.plan().out.present || is_in_place(call, false, order));
}

std::byte* PipelineTiles::part(const PipelineTile& tile, int which, bool for_kernels) const {
  return m_network.buffer.data(for_kernels && m_on_gpu) + (2 * tile.slot + which) * m_network.bytes;
}

std::byte* PipelineTiles::for_kernels(std::byte* address) const {
  const Buffer& buffer = m_network.buffer;
  if (!contains({buffer.data(false), buffer.bytes()}, address, 0)) return address;
  return buffer.data(m_on_gpu) + (address - buffer.data(false));
}

Piece PipelineTiles::piece(bool input, int rank, const PipelineTile& tile) const {
  const auto of = [&](const auto& plan) {
    return input ? plan.in_piece(rank, tile.first, tile.length)
                 : plan.out_piece(rank, tile.first, tile.length);
  };
  return m_ragged != nullptr ? of(*m_ragged) : of(m_plan);
}

Span PipelineTiles::input_for(const PipelineTile& tile, int group) const {
  const CollectiveTraits traits = m_plan.traits;
  const int block = traits.split_in ? m_groups.starts[group] : 0;
  const int blocks = traits.split_in    ? m_groups.size(group)
                     : traits.split_out ? m_groups.size(m_groups.mine)
                                        : 1;
  const Piece mine = piece(true, block, tile);
  return {m_input_in_place ? mine.data + mine.first * m_plan.element_bytes
                           : part(tile, 0, false) + block * tile.bytes,
          blocks * mine.length * m_plan.element_bytes};
}

Span PipelineTiles::output_from(const PipelineTile& tile, int group) const {
  const int block = m_plan.traits.split_out ? m_groups.starts[group] : 0;
  const int blocks = m_plan.traits.split_out ? m_groups.size(group) : 1;
  const Piece mine = piece(false, block, tile);
  return {m_output_in_place ? mine.data + mine.first * m_plan.element_bytes
                            : received(tile) + block * tile.bytes,
          blocks * mine.length * m_plan.element_bytes};
}

// By then the input has been sent, so the result can take its place.
std::byte* PipelineTiles::result(const PipelineTile& tile) const {
  if (m_output_in_place) return output_from(tile, 0).data;
  return part(tile, 0, false) +
         (m_plan.traits.split_in ? m_groups.starts[m_groups.mine] * tile.bytes : 0);
}

void PipelineTiles::copy(const Operand<max_view_rank>& operand, const Piece& piece, int blocks,
                         std::byte* packed, bool pack) const {
  if (piece.length == 0) return;
  const PackKernel kernel{operand, m_plan.order, piece, blocks, packed, pack};
  if (!m_on_gpu) return kernel(Workers<false>{0, 1});
  static const std::string label = "Irida::mpi_stage::copy";
  launch_on_gpu(m_call.instance(), label,
                std::min(m_call.state().peers().resident_teams,
                         m_call.state().platform().tuning().mpi_pack_teams),
                AllWorkersKernel<PackKernel>{kernel});
}

void PipelineTiles::copy_blocks(bool input, const PipelineTile& tile, std::byte* packed) const {
  const std::vector<int>& ranks = m_groups.ranks;
  const bool split = input ? m_plan.traits.split_in : m_plan.traits.split_out;
  const int blocks = split ? static_cast<int>(ranks.size()) : 1;
  for (int block = 0, run = 0; block < blocks; block += run) {
    run = 1;
    while (m_ragged == nullptr && block + run < blocks && ranks[block + run] == ranks[block] + run)
      ++run;
    copy(input ? m_plan.in : m_plan.out, piece(input, ranks[block], tile), run,
         packed + block * tile.bytes, input);
  }
}

void PipelineTiles::among_peers(Collective collective, Span out, Span in, int root,
                                const StepRef& step) const {
  const std::int64_t size = m_plan.element_bytes;
  const Algorithm algorithm = traits_of(collective).reduces ? Algorithm::Auto : Algorithm::OneShot;
  const CallRequest request{.collective = collective,
                            .out = row_of(out, size),
                            .in = row_of(in, size),
                            .root = root,
                            .config = {algorithm},
                            .accumulator_bytes = m_call.request().accumulator_bytes};
  const Workspace& workspace = m_call.runtime().among_peers;
  CallPlan plan;
  make_plan(plan, request, workspace);
  plan.call = m_plan.call;
  plan.out.present = plan.out.present && out.data != nullptr;
  m_call.run(workspace, plan, step);
}

void PipelineTiles::spread(int root, std::byte* to, Span from) const {
  among_peers(Collective::Broadcast, {to, from.bytes}, from, root, move_step(m_on_gpu));
  if (m_groups.index != root || to == nullptr) return;
  const Operand<max_view_rank> bytes{row_of(from, 1), 0, true, false, ~0U};
  copy(bytes, {from.data, 0, from.bytes}, 1, to, true);
}

void PipelineTiles::up(const PipelineTile& tile, const StepRef& step) const {
  const CollectiveTraits traits = m_plan.traits;
  std::byte* sent = part(tile, 0, true);
  if (m_alone) {
    if (m_plan.in.present && !m_input_in_place) copy_blocks(true, tile, sent);
    return;
  }
  if (traits.from_root && m_groups.group_of[m_plan.root] != m_groups.mine) return;

  Span source{m_network.scratch.data(m_on_gpu),
              tile.bytes * (traits.split_in ? std::ssize(m_groups.ranks) : 1)};
  if (!traits.split_in && m_plan.in.is_dense(m_plan.order)) {
    source.data = m_plan.in.block.data + tile.first * m_plan.element_bytes;
  } else if (m_plan.in.present) {
    copy_blocks(true, tile, source.data);
  }
  if (traits.reduces) {
    among_peers(Collective::Reduce, {sent, source.bytes}, source, tile.leader, step);
  } else if (traits.split_out) {
    among_peers(Collective::Gather, {sent, source.bytes * m_groups.size(m_groups.mine)}, source,
                tile.leader, step);
  } else {
    const std::vector<int>& peers = m_call.state().peers().ranks;
    spread(static_cast<int>(std::ranges::find(peers, m_plan.root) - peers.begin()),
           m_groups.index == tile.leader ? sent : nullptr, source);
  }
}

void PipelineTiles::down(const PipelineTile& tile) const {
  const CollectiveTraits traits = m_plan.traits;
  const bool with_root = m_groups.group_of[m_plan.root] == m_groups.mine;
  const bool kept_input = traits.from_root && !traits.split_in && with_root;
  std::byte* arrived = for_kernels(traits.reduces || kept_input ? result(tile) : received(tile));
  if (m_alone) {
    if (m_plan.out.present && !m_output_in_place) copy_blocks(false, tile, arrived);
    return;
  }
  if (traits.to_root && !with_root) return;

  const bool unpacks = traits.split_out || !m_plan.out.is_dense(m_plan.order);
  std::byte* target = !m_plan.out.present ? nullptr
                      : unpacks ? m_network.scratch.data(m_on_gpu)
                                : m_plan.out.block.data + tile.first * m_plan.element_bytes;
  if (traits.split_in) {
    among_peers(Collective::Scatter, {target, tile.bytes},
                {arrived, tile.bytes * m_groups.size(m_groups.mine)}, tile.leader,
                move_step(m_on_gpu));
  } else {
    spread(tile.leader, target,
           {arrived, tile.bytes * (traits.split_out ? std::ssize(m_groups.ranks) : 1)});
  }
  if (target != nullptr && unpacks) copy_blocks(false, tile, target);
}

}  // namespace Irida::Impl
