// The collectives with uneven blocks, whose names end in _v. The hosts first tell each other their
// counts, then, unless that has shown it, whether their outputs are long enough, and only then
// launch. Neither round waits for a GPU.

#include <impl/dense/Irida_Call.hpp>
#include <impl/dense/Irida_HostAllToAll.hpp>
#include <impl/dense/Irida_UnevenPlan.hpp>
#include <impl/dense/algorithms/Irida_MoveStep.hpp>
#include <impl/dense/pipeline/Irida_Pipeline.hpp>
#include <impl/dense/uneven/Irida_CarriedBlocks.hpp>
#include <impl/dense/uneven/Irida_UnevenSingleCopy.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <utility>

namespace Irida::Impl {
namespace {

/// What a rank tells the others in the second round.
struct Room {
  std::int64_t needed;  ///< rows
  std::int64_t available;
  std::int64_t partners;  ///< how many ranks it sends to, or receives from, if that is more
};

/// Kept between calls, so that a call allocates nothing.
struct Tables : HostRecords<BlockOffer> {
  explicit Tables(const ContextState& state)
      : HostRecords(state), rooms(state), single_copy(state) {}
  HostRecords<Room> rooms;
  SingleCopyRecords single_copy;
  std::vector<std::int64_t> in_starts = std::vector<std::int64_t>(sent.size() + 1);
  std::vector<std::int64_t> out_starts = in_starts, their_starts = in_starts;
};

void check_counts(const Call& call, const UnevenCounts& counts) {
  const CallRequest& request = call.request();
  const CollectiveTraits traits = traits_of(request.collective);
  const int rank = call.state().rank();
  const auto check_size = [&](const char* name, std::size_t entries) {
    if (std::cmp_not_equal(entries, call.state().size()))
      reject(traits.split_in && traits.split_out ? name : "counts", " has ", entries,
             " entries, but needs one for each of the ", call.state().size(), " ranks");
  };
  const bool is_optional = !request.has_out(rank) && counts.received.empty();
  if (traits.split_out && !is_optional) check_size("recv_counts", counts.received.size());
  if (!traits.split_in || !request.has_in(rank)) return;
  check_size("send_counts", counts.sent.size());
  auto left = static_cast<std::size_t>(request.in.extent[0]);
  for (const std::size_t count : counts.sent) {
    if (count > left)
      reject(traits.split_out ? "send_counts " : "counts ", counts.sent,
             " add up to more than the input's extent of ", request.in.extent[0]);
    left -= count;
  }
}

/// Fills the offers and the starts of the input's blocks. `row` is the number of elements in a row.
void describe_input(Tables& tables, const Call& call, std::span<const std::size_t> sent,
                    std::int64_t row) {
  const CallRequest& request = call.request();
  const bool is_split = traits_of(request.collective).split_in;
  const bool has_in = request.has_in(call.state().rank());
  const std::int64_t room =
      request.has_out(call.state().rank()) ? request.out.extent[0] : INT64_MAX;
  std::int64_t longest = 0;
  for (std::size_t r = 0; r < tables.sent.size(); ++r) {
    std::int64_t rows = 0;
    if (has_in) rows = is_split ? static_cast<std::int64_t>(sent[r]) : request.in.extent[0];
    tables.sent[r] = {rows, is_split ? tables.in_starts[r] : 0, 0, room};
    tables.in_starts[r + 1] = tables.sent[r].start + rows * row;
    longest = std::max(longest, rows);
  }
  for (BlockOffer& offer : tables.sent) offer.longest = longest;
}

/// Whether every output would hold each sender's longest block. All ranks find the same. In a
/// gather, where a sender has only one block, that is no more than the call needs.
bool all_surely_have_room(const Tables& tables) {
  std::int64_t left = std::ranges::min(tables.received, {}, &BlockOffer::room).room;
  for (const BlockOffer& offer : tables.received) {
    if (offer.longest > left) return false;
    left -= offer.longest;
  }
  return true;
}

/// Collective. Throws on all ranks if any rank's output has fewer rows than it needs. Returns the
/// most partners that any rank has.
int check_room(Tables& tables, Call& call, const CallNames& names, Room mine) {
  const std::span rooms = tables.rooms.all_gather(call, call.plan().call, mine);
  for (int r = 0; r < std::ssize(rooms); ++r) {
    const Room& room = rooms[r];
    if (room.needed <= room.available) continue;
    const bool fills_counts = traits_of(call.request().collective).split_out;
    throw OutputTooSmall(text(
        call.function(), ": rank ", r, " would receive ", room.needed, " rows, but its output",
        r == call.state().rank() ? text(" \"", names.out(), '"') : "", " has ", room.available,
        ". Nothing was sent",
        fills_counts ? "; the counts that the call fills say what each rank needs room for" : ""));
  }
  return static_cast<int>(std::ranges::max(rooms, {}, &Room::partners).partners);
}

int count_partners(const Tables& tables) {
  const auto has_rows = [](const BlockOffer& offer) { return offer.rows > 0; };
  return static_cast<int>(std::max(std::ranges::count_if(tables.sent, has_rows),
                                   std::ranges::count_if(tables.received, has_rows)));
}

/// The first round, if the ranks are not all peers. Returns what agree_through_mpi() does.
bool exchange_offers_through_mpi(Call& call, Tables& tables) {
  const ContextState& state = call.state();
  const CollectiveTraits& traits = call.plan().traits;
  // An input that is not split has the same offer for all ranks.
  const std::size_t each = traits.split_in ? tables.sent.size() : 1;
  const Cargo cargo{reinterpret_cast<const std::byte*>(tables.sent.data()),
                    each * sizeof(BlockOffer)};
  const bool rides = Agreement::fits(cargo, state.size());
  const bool all_zero_copy = agree_through_mpi(call, rides ? cargo : Cargo{});
  if (rides) {
    const auto* all = reinterpret_cast<const BlockOffer*>(state.communicator().cargo());
    for (int r = 0; r < state.size(); ++r)
      tables.received[r] = all[r * each + (traits.split_in ? state.rank() : 0)];
  } else {
    tables.run(call, call.plan().call);
  }
  return all_zero_copy;
}

/// Makes the plan's operands the whole views, numbered row by row.
void use_whole_views(Call& call, std::int64_t longest) {
  CallPlan& plan = call.plan();
  const Workspace& workspace = call.runtime().workspace;
  set_operand(plan.in, call.request().in, plan.in.present, false, 0, workspace);
  set_operand(plan.out, call.request().out, plan.out.present, false, 0, workspace);
  plan.order = Order::LastFastest;
  set_count(plan, call.request(), workspace, longest);
}

/// A GPU gets the tables in its kernel's arguments, so nothing has to outlive the call.
void launch_with_tables(Call& call, const HostUnevenPlan& plan, const std::string& label,
                        int teams) {
  using GpuPlan = UnevenPlan<std::int64_t[max_gpu_peers + 1]>;
  CollectiveKernel<GpuPlan, MoveStep> kernel{call.runtime().workspace, {plan, {}, {}, {}}, {}};
  const int size = call.state().size();
  std::copy_n(plan.in_starts, size + 1, &kernel.plan.in_starts[0]);
  std::copy_n(plan.out_starts, size + 1, &kernel.plan.out_starts[0]);
  std::copy_n(plan.their_starts, size, &kernel.plan.their_starts[0]);
  launch_on_gpu(call.instance(), label, teams, kernel);
}

}  // namespace

std::size_t run_uneven(ContextState& state, const Instance& instance, const CallRequest& request,
                       const CallNames& names, const UnevenCounts& counts) {
  Call call(state, instance, request, names);
  call.validate([&] { check_counts(call, counts); });
  const bool uses_mpi = !state.all_are_peers();
  if (uses_mpi) prepare_pipeline(call);

  Tables& tables = state.extension<Tables>();
  const std::int64_t row = call.plan().count;  // the elements at one index of dimension 0
  describe_input(tables, call, counts.sent, row);
  const bool all_zero_copy = uses_mpi && exchange_offers_through_mpi(call, tables);
  const RankBuffers* carried =
      uses_mpi ? nullptr : exchange_offers(call, tables, tables.in_starts.back());

  std::int64_t longest = 0;
  std::int64_t needed = 0;
  for (int r = 0; r < state.size(); ++r) {
    const BlockOffer& offer = tables.received[r];
    if (!counts.received.empty()) counts.received[r] = static_cast<std::size_t>(offer.rows);
    needed += offer.rows;
    tables.out_starts[r + 1] = needed * row;
    tables.their_starts[r] = offer.start;
    longest = std::max(longest, offer.longest);
  }
  if (!call.plan().traits.split_out) tables.out_starts[1] = needed * row;
  if (!call.plan().out.present) needed = 0;
  const bool surely_fits = all_surely_have_room(tables);
  if (carried != nullptr && (surely_fits || carried_blocks_fit(tables, carried))) {
    unpack_carried_blocks(call, tables, carried, row);
    return static_cast<std::size_t>(needed);
  }
  // Through MPI, the tiles of an all_to_all_v are the longer, the fewer partners the ranks have.
  const bool may_be_sparse =
      uses_mpi && request.collective == Collective::AllToAllV && state.size() > mpi_direct_groups;
  int partners = state.size();
  if (!surely_fits || may_be_sparse) {
    const int most =
        check_room(tables, call, names, {needed, request.out.extent[0], count_partners(tables)});
    if (may_be_sparse) partners = most;
  }

  use_whole_views(call, longest * row);
  const HostUnevenPlan plan{call.plan(), tables.in_starts.data(), tables.out_starts.data(),
                            tables.their_starts.data()};
  if (!uses_mpi) {
    if (try_single_copy(call, plan, tables.single_copy)) return static_cast<std::size_t>(needed);
    call.launch(
        plan,
        [&](const std::string& label, int teams) { launch_with_tables(call, plan, label, teams); },
        [&](int team, int teams) {
          run_channels(SingleThread{}, team, teams, call.runtime().workspace, plan, MoveStep{});
        });
  } else {
    run_pipeline(call, PipelineShape(call, {}, all_zero_copy, partners), {}, {}, &plan);
  }
  return static_cast<std::size_t>(needed);
}

}  // namespace Irida::Impl
