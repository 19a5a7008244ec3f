#include <impl/dense/uneven/Irida_CarriedBlocks.hpp>

#include <impl/copy/Irida_StridedCopy.hpp>
#include <impl/trace/Irida_TraceMarks.hpp>

#include <algorithm>

namespace Irida::Impl {
namespace {

/// A rank's message is its offers to all ranks, and then its input.
std::int64_t bytes_of_offers(const HostRecords<BlockOffer>& offers) {
  return static_cast<std::int64_t>(offers.sent.size() * sizeof(BlockOffer));
}

const BlockOffer& offer_in(const RankBuffers& message, int receiver) {
  return reinterpret_cast<const BlockOffer*>(message.in)[receiver];
}

/// Packs `length` elements of a view, from number `first` on, or unpacks them.
void copy_rows_of(const Call& call, const StridedArray<max_view_rank>& view, std::int64_t first,
                  std::int64_t length, std::byte* packed, bool packs) {
  if (length == 0) return;
  const StatusPageHandle& status_page = call.runtime().workspace.status_page;
  begin_span(status_page, SingleThread{}, 0, SpanName::Transfer, TraceMark::no_peer,
             length * view.element_bytes);
  copy_piece(Workers<false>{0, 1}, view, view.is_dense(Order::LastFastest), Order::LastFastest,
             {view.data, first, length}, packed, packs);
  end_span(status_page, SingleThread{}, 0, SpanName::Transfer);
}

}  // namespace

const RankBuffers* exchange_offers(Call& call, HostRecords<BlockOffer>& offers,
                                   std::int64_t elements) {
  const ContextState& state = call.state();
  const Workspace& workspace = call.runtime().workspace;
  const CallPlan& plan = call.plan();
  const std::int64_t room = workspace.staging_bytes - bytes_of_offers(offers);
  // This much is the same on all ranks.
  if (state.platform().gpu || room < 0) {
    offers.run(call, plan.call);
    return nullptr;
  }

  // Peers can read an input in the heap where it is, so less of one is worth a copy.
  const std::int64_t limit = contains(workspace.heap, call.request().in.data, 0)
                                 ? workspace.tuning.eager_bytes
                                 : max_carried_bytes;
  const std::int64_t bytes = elements * plan.element_bytes;
  const bool carries = bytes <= std::min(limit, room);
  const RankBuffers* inputs = nullptr;
  call.run_in_step(plan.call, [&] {
    const SingleThread thread;
    TeamChannel<SingleThread> channel(thread, workspace, 0, plan.call);
    if (!channel.ok()) throw_the_cause_of_failure(call.state());
    std::byte* message = channel.staging(1);
    std::ranges::copy(offers.sent, reinterpret_cast<BlockOffer*>(message));
    std::byte* input = message + bytes_of_offers(offers);
    if (carries) {
      call.fence();
      copy_rows_of(call, call.request().in, 0, elements, input, true);
    }
    if (!channel.handshake({message, input, carries ? 0 : HandshakeFlag::tiled},
                           std::min(bytes_of_offers(offers) + bytes, max_prefetch_bytes)))
      throw_the_cause_of_failure(call.state());
    for (int r = 0; r < state.size(); ++r)
      offers.received[r] = offer_in(channel.buffers()[r], state.rank());
    if (channel.flags() == 0) inputs = channel.buffers();
  });
  return inputs;
}

bool carried_blocks_fit(const HostRecords<BlockOffer>& offers, const RankBuffers* inputs) {
  constexpr std::int64_t max_offers_read = 1024;
  const std::int64_t size = std::ssize(offers.received);
  const auto sends = [](const BlockOffer& offer) { return offer.longest > 0; };
  if (std::ranges::count_if(offers.received, sends) * size > max_offers_read) return false;
  for (int receiver = 0; receiver < size; ++receiver) {
    std::int64_t needed = 0;
    for (int sender = 0; sender < size; ++sender)
      needed += sends(offers.received[sender]) ? offer_in(inputs[sender], receiver).rows : 0;
    if (needed > offers.received[receiver].room) return false;
  }
  return true;
}

void unpack_carried_blocks(const Call& call, const HostRecords<BlockOffer>& offers,
                           const RankBuffers* inputs, std::int64_t row) {
  const StridedArray<max_view_rank>& out = call.request().out;
  if (!call.request().has_out(call.state().rank())) return;
  std::int64_t first = 0;
  for (int r = 0; r < call.state().size(); ++r) {
    const BlockOffer& offer = offers.received[r];
    copy_rows_of(call, out, first, offer.rows * row,
                 inputs[r].out + offer.start * out.element_bytes, false);
    first += offer.rows * row;
  }
}

}  // namespace Irida::Impl
