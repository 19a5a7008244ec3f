#include <impl/dense/pipeline/Irida_ShortCall.hpp>

#include <impl/dense/pipeline/Irida_Combining.hpp>
#include <impl/dense/pipeline/Irida_Packing.hpp>
#include <impl/internode/Irida_CollectiveTask.hpp>
#include <impl/internode/Irida_OrderedTask.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

/// The input or the output, and where the host has it packed.
class PackedView {
 public:
  PackedView(Call& call, bool is_input, const Buffer& buffer) : m_call(call) {
    const CallPlan& plan = call.plan();
    const Operand<max_view_rank>& view = is_input ? plan.in : plan.out;
    const bool is_split = is_input ? plan.traits.split_in : plan.traits.split_out;
    const bool on_gpu = call.instance().is_gpu;
    m_kernel = {view,
                default_order(call.state()),
                {view.block.data, 0, plan.count},
                is_split ? call.state().size() : 1,
                buffer.data(on_gpu),
                is_input};
    const bool is_packed = !on_gpu && view.is_dense(m_kernel.order) &&
                           (!is_split || view.block_stride == plan.count * plan.element_bytes);
    m_needs_copy = view.present && !is_packed;
    if (view.present) on_host = is_packed ? view.block.data : buffer.data(false);
  }

  /// Packs the input, or unpacks the output.
  void copy() const {
    if (m_needs_copy) m_kernel.launch(m_call);
  }

  std::byte* on_host = nullptr;

 private:
  Call& m_call;
  PackKernel m_kernel{};
  bool m_needs_copy = false;
};

}  // namespace

Delivery::Delivery(Call& call, std::byte* packed_output, std::byte* scratch_memory)
    : traits(call.plan().traits),
      groups(&choose_groups(call)),
      rank(call.state().rank()),
      count(call.plan().count),
      block_bytes(count * call.plan().element_bytes),
      output(packed_output),
      scratch(scratch_memory) {}

void Delivery::operator()(std::byte* cargo, FunctionRef<void(const GroupRows&)> combine) const {
  if (output == nullptr || block_bytes == 0) return;
  const auto ranks = static_cast<int>(groups->ranks.size());
  const GroupRows rows{.received = cargo + (traits.split_in ? rank * block_bytes : 0),
                       .pitch = traits.split_in ? ranks * block_bytes : block_bytes,
                       .own = nullptr,
                       .result = output,
                       .own_index = -1,
                       .count = traits.contributors(rank, ranks),
                       .length = count,
                       .row_bytes = block_bytes};
  if (traits.reduces) return combine_in_groups(*groups, rows, scratch, combine);
  for (int sender = 0; sender < (traits.from_root ? 1 : ranks); ++sender)
    std::copy_n(rows[sender].in, block_bytes, output + sender * block_bytes);
}

Cargo cargo_of(Call& call) {
  const CallPlan& plan = call.plan();
  const std::int64_t blocks = plan.traits.split_in ? call.state().size() : 1;
  return {.bytes = static_cast<std::size_t>(blocks * plan.count * plan.element_bytes),
          .from = plan.traits.from_root ? plan.root : Cargo::all_ranks,
          .to = plan.traits.to_root ? plan.root : Cargo::all_ranks};
}

bool is_short_call(Call& call, const CombinerRef& combiner) {
  return !avoids_host(call, combiner) && Agreement::fits(cargo_of(call), call.state().size());
}

void run_short_call(Call& call, const CombinerRef& combiner) {
  const Network& network = call.state().extension<Network>();
  const PackedView in(call, true, network.cargo_in);
  const PackedView out(call, false, network.cargo_out);
  const Delivery deliver(call, out.on_host, network.cargo_scratch.data(false));
  const CallId id = call.plan().call;
  const auto describe = [&](std::string& to) { call.describe(to); };
  Cargo cargo = cargo_of(call);
  cargo.mine = in.on_host;

  if (call.defers()) {
    return call.run_in_step(id, [&] {
      const auto task = CollectiveTask::make(call, id, describe, cargo);
      task->use_cargo = [deliver, combine = combiner.copy ? combiner.copy() : HostCombiner()](
                            std::byte* all) { deliver(all, combine); };
      call.before_launches();
      in.copy();
      OrderedTask::run(call, task, id);
      out.copy();
      call.after_launches();
    });
  }

  call.run_in_step(id, [&] {
    call.before_launches();
    if (!call.instance().is_gpu) call.fence();
    in.copy();
    if (call.instance().is_gpu) call.fence();
  });
  Communicator& comm = call.state().communicator();
  comm.agree(id.signature, call.function(), describe, Ballot{}, cargo);
  HeldException held;
  const bool holds = HeldException::is_needed(call);
  call.run_in_step(id, [&] {
    deliver(comm.cargo(), [&](const GroupRows& rows) {
      const auto combine = [&] { combiner.on_host({0, 1}, rows); };
      holds ? held.run(combine) : combine();
    });
    out.copy();
    call.fence_and_check();
  });
  if (holds) held.throw_on_all_ranks(call);
}

}  // namespace Irida::Impl
