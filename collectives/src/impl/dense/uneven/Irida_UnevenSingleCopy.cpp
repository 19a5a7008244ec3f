#include <impl/dense/uneven/Irida_UnevenSingleCopy.hpp>

#include <impl/dense/boxes/Irida_SingleCopy.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

#include <algorithm>
#include <atomic>

namespace Irida::Impl {
namespace {

using Places = SingleCopyRecords::Places;
using CopyResult = SingleCopyRecords::Result;

Places places_for(int other, const Call& call, const HostUnevenPlan& plan, bool is_able) {
  const int me = call.state().rank();
  const auto start_of = [&](const Piece& piece) {
    return add_bytes(piece.data, piece.first * plan.element_bytes);
  };
  const Piece in = plan.in_piece(plan.traits.split_in ? other : 0, 0, plan.count);
  const Piece out = plan.out_piece(plan.traits.split_out ? other : 0, 0, plan.count);
  const bool sends = plan.traits.sends(me, other, plan.root);
  return {Process::self(), start_of(in), sends ? in.length * plan.element_bytes : 0, start_of(out),
          is_able ? 1 : 0};
}

/// Copies this worker's share of each block. The receivers read, except in a gather, where the root
/// would then do all the work. False if Linux refuses.
bool copy_shares(Workers<false> workers, const HostRecords<Places>& places, int me,
                 bool senders_write, const StatusPageHandle& status_page) {
  constexpr std::int64_t page_bytes = 4 << 10;
  const auto size = static_cast<int>(places.sent.size());
  for (int step = 1; step <= size; ++step) {
    const int other = (me + step) % size;
    const Places& mine = places.sent[other];
    const Places& theirs = places.received[other];
    const Places& sender = senders_write ? mine : theirs;
    const Range share = run_of(workers, sender.source_bytes, page_bytes);
    const auto bytes = static_cast<std::size_t>(share.last - share.first);
    if (bytes == 0) continue;
    const std::byte* from = add_bytes(sender.source, share.first);
    std::byte* to = add_bytes((senders_write ? theirs : mine).target, share.first);
    const Process& process = theirs.process;
    begin_span(status_page, SingleThread{}, workers.index, SpanName::Transfer, other,
               share.last - share.first);
    bool works = true;
    if (other == me) {
      copy_own_block(to, from, bytes);
    } else {
      works = process.is_reachable() &&
              (senders_write ? process.write(to, from, bytes) : process.read(to, from, bytes));
    }
    end_span(status_page, SingleThread{}, workers.index, SpanName::Transfer);
    if (!works) return false;
  }
  return true;
}

}  // namespace

bool try_single_copy(const Call& call, const HostUnevenPlan& plan, SingleCopyRecords& records) {
  const ContextState& state = call.state();
  const Workspace& workspace = call.runtime().workspace;
  auto& places = records.places;
  // This much is the same on all ranks.
  const std::int64_t longest = plan.count * plan.element_bytes;
  if (state.platform().gpu || longest < workspace.tuning.single_copy_bytes ||
      call.request().config.tile_bytes != 0)
    return false;

  const auto suits = [](const Operand<max_view_rank>& view) {
    return !view.present || view.is_dense(Order::LastFastest);
  };
  // The tile loop copies an input in the heap only once too.
  const bool is_able = suits(plan.in) && suits(plan.out) &&
                       !(plan.in.present && plan.in.symmetric) &&
                       single_copy_may_work(state, longest);
  for (int other = 0; other < state.size(); ++other)
    places.sent[other] = places_for(other, call, plan, is_able);

  bool is_done = false;
  call.run_in_step(plan.call, [&] {
    call.fence();
    places.run(call, plan.call);
    if (!std::ranges::all_of(places.received, &Places::is_able)) return;
    std::atomic<bool> has_worked = true;
    call.instance().run_on_host(
        call.function(),
        teams_for(call.resident_teams(), plan.schedule.channels, call.request().config), longest,
        [&](int team, int teams) {
          if (!copy_shares({team, teams}, places, state.rank(), plan.traits.to_root,
                           workspace.status_page))
            has_worked = false;
        });
    if (!has_worked) note_refusal_of_single_copy(workspace);
    // This also says that the peers have finished with this rank's views.
    is_done = std::ranges::all_of(
        records.results.all_gather(call, plan.call, CopyResult{has_worked ? 1 : 0}),
        &CopyResult::has_worked);
  });
  return is_done;
}

}  // namespace Irida::Impl
