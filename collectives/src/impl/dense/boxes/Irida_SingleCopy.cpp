#include <Host/Irida_NonTemporalCopy.hpp>
#include <impl/Irida_ContextState.hpp>
#include <impl/dense/boxes/Irida_SingleCopy.hpp>

#include <cstring>
#include <utility>

namespace Irida::Impl {
namespace {

/// The sender writes the bytes of `range` before this one, and the receiver reads the rest. The
/// root of a gather has its own block to copy, and that of a broadcast would otherwise be idle.
std::int64_t end_of_senders_part(const CollectiveTraits& traits, Range range, int ranks) {
  if (traits.to_root) return range.last;
  if (!traits.one_view) return range.first;
  return range.first + round_down<std::int64_t>((range.last - range.first) / ranks, 64);
}

}  // namespace

bool single_copy_may_work(const ContextState& state, std::int64_t block_bytes) {
  const bool is_faster = !state.peers().share_a_cache || block_bytes >= long_block_bytes;
  return state.settings().single_copy.value_or(is_faster) &&
         load_relaxed(state.status_page().header.host->single_copy_was_refused) == 0;
}

void note_refusal_of_single_copy(const Workspace& workspace) {
  store_release(workspace.status_page.header.host->single_copy_was_refused, 1);
}

void copy_own_block(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (to == from || bytes == 0) return;
  if (std::cmp_less(bytes, non_temporal_block_bytes)) {
    std::memcpy(to, from, bytes);
  } else {
    copy_non_temporal(to, 0, from, 0, 1, static_cast<std::int64_t>(bytes));
  }
}

bool copy_once(TeamChannel<SingleThread>& channel, const CollectiveTraits& traits, int root,
               Range range) {
  const auto layout_of = [&](int rank) -> const RankLayout& {
    return *reinterpret_cast<const RankLayout*>(channel.buffers()[rank].in);
  };
  const auto at = [](const ViewLayout& view, int block, std::int64_t byte) {
    return add_bytes(view.data, block * view.block_stride + byte);
  };
  const int me = channel.rank();
  const RankLayout& mine = layout_of(me);
  const std::int64_t middle = end_of_senders_part(traits, range, channel.size());
  const auto bytes_in = [](Range part) { return static_cast<std::size_t>(part.last - part.first); };

  bool works = true;
  for (int step = 1; step < channel.size() && works; ++step) {
    const int other = wrap(me + step, channel.size());
    const RankLayout& theirs = layout_of(other);
    const std::size_t written = traits.sends(me, other, root) ? bytes_in({range.first, middle}) : 0;
    const std::size_t read = traits.sends(other, me, root) ? bytes_in({middle, range.last}) : 0;
    works = written + read == 0 ||
            (theirs.process.is_reachable() &&
             theirs.process.write(at(theirs.out, me, range.first), at(mine.in, other, range.first),
                                  written) &&
             theirs.process.read(at(mine.out, other, middle), at(theirs.in, me, middle), read));
  }
  if (traits.sends(me, me, root))
    copy_own_block(at(mine.out, me, range.first), at(mine.in, me, range.first), bytes_in(range));

  if (!works) note_refusal_of_single_copy(channel.workspace());
  return channel.handshake(works ? 0 : HandshakeFlag::wants_boxes) && channel.flags() == 0;
}

}  // namespace Irida::Impl
