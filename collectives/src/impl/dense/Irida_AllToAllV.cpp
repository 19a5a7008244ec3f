// all_to_all_v. The hosts first tell each other their counts, then whether their outputs are long
// enough, and only then launch. Neither round waits for the instance.

#include <impl/dense/Irida_AllToAllVPlan.hpp>
#include <impl/dense/Irida_Call.hpp>
#include <impl/dense/Irida_HostAllToAll.hpp>
#include <impl/dense/algorithms/Irida_MoveStep.hpp>
#include <impl/dense/pipeline/Irida_Pipeline.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

/// What a rank tells each other rank in the first round.
struct BlockOffer {
  std::int64_t rows;     ///< for that rank
  std::int64_t start;    ///< where they begin in this rank's input, in elements
  std::int64_t longest;  ///< the most rows that this rank sends to any rank
};

/// And in the second.
struct Room {
  std::int64_t needed;  ///< rows
  std::int64_t available;
};

/// Kept between calls, so that a call allocates nothing.
struct Tables : HostRecords<BlockOffer> {
  using HostRecords::HostRecords;
  std::vector<std::int64_t> in_starts = std::vector<std::int64_t>(sent.size() + 1);
  std::vector<std::int64_t> out_starts = in_starts, their_starts = in_starts;
};

void check_counts(const Call& call, std::size_t recv_size,
                  std::span<const std::size_t> send_counts) {
  const auto size = static_cast<std::size_t>(call.state().size());
  if (send_counts.size() != size || recv_size != size)
    reject("send_counts has ", send_counts.size(), " entries and recv_counts ", recv_size,
           "; both need one for each of the ", size, " ranks");
  auto left = static_cast<std::size_t>(call.request().in.extent[0]);
  for (const std::size_t count : send_counts) {
    if (count > left)
      reject("send_counts ", send_counts, " add up to more than the input's extent of ",
             call.request().in.extent[0]);
    left -= count;
  }
}

/// Makes the plan's operands the whole views, numbered row by row.
void use_whole_views(Call& call, std::int64_t longest) {
  CallPlan& plan = call.plan();
  const Workspace& workspace = call.runtime().workspace;
  set_operand(plan.in, call.request().in, true, false, 0, workspace);
  set_operand(plan.out, call.request().out, true, false, 0, workspace);
  plan.order = Order::LastFastest;
  set_count(plan, call.request(), workspace, longest);
}

/// A GPU gets the tables in its kernel's arguments, so nothing has to outlive the call.
void launch_with_tables(Call& call, const HostAllToAllVPlan& plan, const std::string& label,
                        int teams) {
  using GpuPlan = AllToAllVPlan<std::int64_t[max_gpu_peers + 1]>;
  CollectiveKernel<GpuPlan, MoveStep> kernel{call.runtime().workspace, {plan, {}, {}, {}}, {}};
  const int size = call.state().size();
  std::copy_n(plan.in_starts, size + 1, &kernel.plan.in_starts[0]);
  std::copy_n(plan.out_starts, size + 1, &kernel.plan.out_starts[0]);
  std::copy_n(plan.their_starts, size, &kernel.plan.their_starts[0]);
  launch_on_gpu(call.instance(), label, teams, kernel);
}

}  // namespace

void run_all_to_all_v(ContextState& state, const Instance& instance, const CallRequest& request,
                      const CallNames& names, std::span<std::size_t> recv_counts,
                      std::span<const std::size_t> send_counts) {
  Call call(state, instance, request, names);
  call.validate([&] { check_counts(call, recv_counts.size(), send_counts); });
  const bool all_zero_copy = !state.all_are_peers() && agree_through_mpi(call);

  Tables& tables = state.extension<Tables>();
  const std::int64_t row = call.plan().count;  // the elements at one index of dimension 0
  const auto longest_here = static_cast<std::int64_t>(std::ranges::max(send_counts));
  for (int r = 0; r < state.size(); ++r) {
    const auto rows = static_cast<std::int64_t>(send_counts[r]);
    tables.sent[r] = {rows, tables.in_starts[r], longest_here};
    tables.in_starts[r + 1] = tables.in_starts[r] + rows * row;
  }
  tables.run(call, call.plan().call);

  std::int64_t longest = 0;
  std::int64_t needed = 0;
  for (int r = 0; r < state.size(); ++r) {
    const BlockOffer& offer = tables.received[r];
    recv_counts[r] = static_cast<std::size_t>(offer.rows);
    needed += offer.rows;
    tables.out_starts[r + 1] = needed * row;
    tables.their_starts[r] = offer.start;
    longest = std::max(longest, offer.longest);
  }
  const std::span rooms =
      all_gather_on_hosts(call, call.plan().call, Room{needed, request.out.extent[0]});
  for (int r = 0; r < state.size(); ++r) {
    const Room& room = rooms[r];
    if (room.needed <= room.available) continue;
    throw OutputTooSmall(
        text(call.function(), ": rank ", r, " would receive ", room.needed, " rows, but its output",
             r == state.rank() ? text(" \"", names.out(), '"') : "", " has ", room.available,
             ". Nothing was sent; recv_counts holds what each rank needs room for"));
  }

  use_whole_views(call, longest * row);
  const HostAllToAllVPlan plan{call.plan(), tables.in_starts.data(), tables.out_starts.data(),
                               tables.their_starts.data()};
  if (!state.all_are_peers()) return run_pipeline(call, all_zero_copy, {}, {}, &plan);
  call.launch(
      plan,
      [&](const std::string& label, int teams) { launch_with_tables(call, plan, label, teams); },
      [&](int team, int teams) {
        run_channels(SingleThread{}, team, teams, call.runtime().workspace, plan, MoveStep{});
      });
}

}  // namespace Irida::Impl
