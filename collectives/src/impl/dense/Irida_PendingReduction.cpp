// all_reduce_begin() through MPI. A rank copies its input, and leaves the rest to a CollectiveTask.
// Peers do not combine their data first, since they would have to wait for each other. But the
// ranks' rows are combined in the order that this would give.

#include <Irida_PendingReduction.hpp>

#include <impl/dense/pipeline/Irida_Combining.hpp>
#include <impl/dense/pipeline/Irida_Packing.hpp>
#include <impl/dense/pipeline/Irida_ShortCall.hpp>
#include <impl/internode/Irida_CollectiveTask.hpp>
#include <impl/internode/Irida_OrderedTask.hpp>
#include <impl/internode/Irida_Patterns.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <vector>

namespace Irida::Impl {

struct ReductionInFlight {
  explicit ReductionInFlight(ContextState& state) : task(state) {}

  Buffer values;   ///< pinned; the packed input, and later the result
  Buffer scratch;  ///< for the host
  OrderedTask task;
  PackKernel unpack{};
  bool has_been_ended = true;  ///< by the user, so that later work on the context comes after it
};

namespace {

/// Their memory is used again. It also keeps those going whose handles are gone.
struct ReductionsInFlight : ContextExtension {
  std::vector<std::shared_ptr<ReductionInFlight>> all;

  /// May throw OutOfMemory.
  std::shared_ptr<ReductionInFlight> take(ContextState& state, std::size_t value_bytes,
                                          std::size_t scratch_bytes) {
    auto found = std::ranges::find_if(all, [](const auto& flight) {
      return flight.use_count() == 1 && (flight->has_been_ended || flight->task.has_ended());
    });
    if (found == all.end()) found = all.insert(found, std::make_shared<ReductionInFlight>(state));
    ReductionInFlight& flight = **found;
    if (!flight.values.owner || flight.values.bytes < value_bytes)
      flight.values = Buffer::pinned(state.platform().gpu, value_bytes);
    if (flight.scratch.bytes < scratch_bytes) flight.scratch = Buffer::on_host(scratch_bytes);
    return *found;
  }
};

/// A message that is too long to be cargo. Each rank combines one share, and sends it to all.
class SharedReduction {
 public:
  explicit SharedReduction(Call& call)
      : m_call(call),
        m_ranks(call.state().size()),
        m_bytes(call.plan().count * call.plan().element_bytes),
        m_share(divide_up<std::int64_t>(call.plan().count, m_ranks) * call.plan().element_bytes),
        m_relays(Patterns::are_short(m_ranks, m_share)) {
    if (!std::in_range<int>(m_share))
      reject("it takes less than 2 GiB for each rank; use all_reduce, or reduce the View in parts");
  }

  /// The rows that arrive, room to combine them, and room to relay them.
  std::int64_t scratch_bytes() const {
    return 2 * m_ranks * m_share + (m_relays ? Patterns::scratch_bytes(m_ranks, m_share) : 0);
  }

  std::unique_ptr<Transport> schedule(const ReductionInFlight& flight, const CollectiveTask& task,
                                      HostCombiner combine) const {
    ContextState& state = m_call.state();
    std::byte* values = flight.values.data(false);
    std::byte* rows = flight.scratch.data(false);
    std::byte* spare = rows + m_ranks * m_share;
    const auto share = [&](int rank) {
      return Bytes(values + std::min(rank * m_share, m_bytes),
                   values + std::min((rank + 1) * m_share, m_bytes));
    };
    const Bytes own = share(state.rank());

    auto transport = std::make_unique<CombiningTransport>(state, task.tag(), 0, task.memory);
    transport->clear(m_call.function());
    transport->rows = {.received = rows,
                       .pitch = std::ssize(own),
                       .own = own.data(),
                       .result = own.data(),
                       .own_index = state.rank(),
                       .count = m_ranks,
                       .length = std::ssize(own) / m_call.plan().element_bytes,
                       .row_bytes = std::ssize(own)};
    transport->combine = [&groups = choose_groups(m_call), spare,
                          combine = std::move(combine)](const GroupRows& all) {
      combine_in_groups(groups, all, spare, combine);
    };
    const Patterns patterns(*transport, state.extension<Network>().singles, m_share,
                            m_relays ? spare + m_ranks * m_share : nullptr);
    patterns.all_to_all(share,
                        [&](int from) { return Bytes(rows + from * own.size(), own.size()); });
    transport->work_after_round();
    patterns.all_gather(own, share);
    return transport;
  }

 private:
  Call& m_call;
  int m_ranks;
  std::int64_t m_bytes;
  std::int64_t m_share;
  bool m_relays;
};

std::shared_ptr<ReductionInFlight> begin_reduction(Call& call, const CombinerRef& combiner) {
  ContextState& state = call.state();
  const CallPlan& plan = call.plan();
  Cargo cargo = cargo_of(call);
  std::optional<SharedReduction> in_shares;
  std::shared_ptr<ReductionInFlight> flight;
  call.validate([&] {
    state.extension<Network>();
    if (!Agreement::fits(cargo, state.size())) in_shares.emplace(call);
    flight = state.extension<ReductionsInFlight>().take(
        state, cargo.bytes, in_shares ? in_shares->scratch_bytes() : state.size() * cargo.bytes);
  });
  cargo.mine = flight->values.data(false);

  call.run_in_step(plan.call, [&] {
    const auto task = CollectiveTask::make(
        call, plan.call, [&](std::string& to) { call.describe(to); }, in_shares ? Cargo{} : cargo);
    task->memory = std::make_shared<std::pair<Buffer, Buffer>>(flight->values, flight->scratch);
    if (in_shares) {
      task->rest = in_shares->schedule(*flight, *task, combiner.copy());
    } else {
      task->use_cargo =
          [deliver = Delivery(call, flight->values.data(false), flight->scratch.data(false)),
           combine = combiner.copy()](std::byte* all) { deliver(all, combine); };
    }
    const auto copy_of = [&](const Operand<max_view_rank>& view, bool packs) {
      return PackKernel{view,
                        default_order(state),
                        {view.block.data, 0, plan.count},
                        1,
                        flight->values.data(call.instance().is_gpu),
                        packs};
    };
    flight->unpack = copy_of(plan.out, false);
    flight->has_been_ended = false;

    call.order_after_earlier_operations();
    if (!call.instance().is_gpu) call.fence();
    copy_of(plan.in, true).launch(call);
    flight->task.start(call, task, plan.call, OrderedTask::Meanwhile::Returns);
    call.after_launches();
  });
  return flight;
}

void require_under_way(const PendingParts& parts, const std::string& function) {
  if (!parts.context) reject(function, ": the reduction has ended, or has never begun");
}

}  // namespace

bool begins_with_kernel(const ContextState& state) {
  return state.all_are_peers() && state.platform().kind == HeapKind::Device;
}

std::shared_ptr<ReductionInFlight> begin_through_mpi(ContextState& state, const Instance& instance,
                                                     const CallRequest& request,
                                                     const CallNames& names,
                                                     const CombinerRef& combiner) {
  static const std::string function = "Irida::all_reduce_begin";
  const MpiUse use(function);
  const CallSequence& calls = *RuntimeState::of(state).collectives;
  const std::uint64_t refusals = calls.refusals();
  try {
    Call call(state, instance, request, names);
    return begin_reduction(call, combiner);
  } catch (const Error& error) {
    // Only the status page knows of a refusal among peers, but in this call they listen to MPI.
    if (calls.refusals() != refusals)
      refuse_agreement(state.communicator(), function, error.what());
    throw;
  }
}

bool reduction_is_ready(const PendingParts& parts) {
  static const std::string function = "Irida::PendingReduction::ready";
  require_under_way(parts, function);
  if (!parts.flight || parts.flight->task.is_deferred() || parts.context->has_failed()) return true;
  ContextLock lock(RuntimeState::of(*parts.context).busy, function);
  const std::scoped_lock holding(lock);
  const MpiUse use(function);
  if (parts.flight->task.test(true)) return true;
  Progress::poll_all();
  idle(1);  // another rank may need this core
  return false;
}

void end_reduction(PendingParts& parts, const Instance& instance) {
  static const std::string function = "Irida::PendingReduction::end";
  require_under_way(parts, function);
  const std::shared_ptr<ContextState> context = parts.context;
  OperationScope scope(*context, instance, function);
  scope.validate(
      [&] {
        if (instance.is_gpu != parts.is_on_gpu)
          reject("the reduction began in another execution space");
      },
      false);
  context->check();
  std::optional<MpiUse> use;
  if (parts.flight) use.emplace(function);

  const PendingParts ended = std::exchange(parts, {});
  scope.order_after_earlier_operations();
  if (ReductionInFlight* flight = ended.flight.get()) {
    // A disagreement leaves the ranks in step. Any other failure has abandoned the communicator.
    flight->task.finish(scope);
    flight->has_been_ended = true;
    if (!instance.is_gpu) scope.fence();
    flight->unpack.launch(scope);
  }
  scope.after_launches();
}

}  // namespace Irida::Impl
