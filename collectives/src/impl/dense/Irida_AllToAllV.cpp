// all_to_all_v. The hosts tell each other their counts, then whether they have room, and only then
// launch. Neither round waits for the instance.

#include <impl/dense/Irida_AllToAllVPlan.hpp>
#include <impl/dense/Irida_Call.hpp>
#include <impl/dense/Irida_HostAllToAll.hpp>
#include <impl/dense/algorithms/Irida_MoveStep.hpp>
#include <impl/dense/pipeline/Irida_Pipeline.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

/// Kept between calls, so that a call allocates nothing.
struct Scratch : ContextExtension {
  std::vector<std::int64_t> values;
};

/// Each round sends this many words to each rank.
constexpr int words_each = 3;

void check_counts(const Call& call, std::size_t recv_size,
                  std::span<const std::size_t> send_counts) {
  const auto size = static_cast<std::size_t>(call.state().size());
  if (send_counts.size() != size || recv_size != size) {
    throw InvalidArgument(text("send_counts has ", send_counts.size(), " entries and recv_counts ",
                               recv_size, "; both need one for each of the ", size, " ranks"));
  }
  auto left = static_cast<std::size_t>(call.request().in.extent[0]);
  for (const std::size_t count : send_counts) {
    if (count > left) {
      throw InvalidArgument(text("send_counts ", send_counts,
                                 " add up to more than the input's extent of ",
                                 call.request().in.extent[0]));
    }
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
void launch_ragged_on_gpu(Call& call, const HostAllToAllVPlan& plan, const std::string& label,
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
  const bool all_in_place = !state.all_are_peers() && agree_through_mpi(call);

  const std::size_t size = send_counts.size();
  const std::int64_t row = call.plan().count;
  std::vector<std::int64_t>& scratch = state.extension<Scratch>().values;
  scratch.resize((2 * words_each + 3) * (size + 1));
  auto take = [&, used = std::size_t{0}](std::size_t length) mutable {
    used += length;
    return std::span(scratch).subspan(used - length, length);
  };
  const std::span send = take(words_each * size), receive = take(words_each * size);
  const std::span in_starts = take(size + 1), out_starts = take(size + 1),
                  their_starts = take(size);

  const auto longest_here = static_cast<std::int64_t>(std::ranges::max(send_counts));
  in_starts[0] = out_starts[0] = 0;
  for (std::size_t r = 0; r < size; ++r) {
    const auto count = static_cast<std::int64_t>(send_counts[r]);
    std::ranges::copy(std::array{count, in_starts[r], longest_here}, &send[words_each * r]);
    in_starts[r + 1] = in_starts[r] + count * row;
  }
  all_to_all_on_hosts(call, call.plan().call, receive, send);

  std::int64_t longest = 0;
  std::int64_t needed = 0;
  for (std::size_t r = 0; r < size; ++r) {
    const std::int64_t count = receive[words_each * r];
    recv_counts[r] = static_cast<std::size_t>(count);
    needed += count;
    out_starts[r + 1] = needed * row;
    their_starts[r] = receive[words_each * r + 1];
    longest = std::max(longest, receive[words_each * r + 2]);
  }
  for (std::size_t r = 0; r < size; ++r)
    std::ranges::copy(std::array{needed, request.out.extent[0]}, &send[words_each * r]);
  all_to_all_on_hosts(call, call.plan().call, receive, send);
  for (std::size_t r = 0; r < size; ++r) {
    if (receive[words_each * r] <= receive[words_each * r + 1]) continue;
    throw InvalidArgument(
        text(call.function(), ": rank ", r, " would receive ", receive[words_each * r],
             " rows, but its output",
             r == static_cast<std::size_t>(state.rank()) ? text(" \"", names.out(), '"') : "",
             " has ", receive[words_each * r + 1],
             ". Nothing was sent; recv_counts holds what each rank needs room for"));
  }

  use_whole_views(call, longest * row);
  const HostAllToAllVPlan plan{call.plan(), in_starts.data(), out_starts.data(),
                               their_starts.data()};
  if (!state.all_are_peers()) return run_pipeline(call, all_in_place, {}, {}, &plan);
  call.launch(
      plan,
      [&](const std::string& label, int teams) { launch_ragged_on_gpu(call, plan, label, teams); },
      [&](int team, int teams) {
        run_channels(SingleThread{}, team, teams, call.runtime().workspace, plan, MoveStep{});
      });
}

}  // namespace Irida::Impl
