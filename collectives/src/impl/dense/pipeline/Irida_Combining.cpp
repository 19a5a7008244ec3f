#include <impl/dense/pipeline/Irida_Combining.hpp>

#include <impl/util/Irida_Text.hpp>

#include <algorithm>

namespace Irida::Impl {

const Groups& choose_groups(Call& call) {
  // Larger elements might not fit in the staging buffers of the peers' channels.
  constexpr std::int64_t largest_element = 64;
  const Network& network = call.state().extension<Network>();
  const CallPlan& plan = call.plan();
  if (!plan.traits.pools_peers || network.peers.largest == 1 ||
      plan.element_bytes > largest_element)
    return network.singles;
  // Reducing in two steps would round partial results that are wider than an element. It also
  // changes the order of the operands, unless each group is a run of consecutive ranks.
  const bool rounds = call.request().accumulator_bytes != plan.element_bytes;
  const bool reorders = !call.request().commutes && !network.peers.in_rank_order;
  return plan.traits.reduces && (rounds || reorders) ? network.singles : network.peers;
}

void combine_in_groups(const Groups& groups, const GroupRows& rows, std::byte* scratch,
                       FunctionRef<void(const GroupRows&)> combine) {
  if (groups.largest == 1) return combine(rows);
  const std::int64_t bytes = rows.row_bytes;
  const auto rows_at = [&](std::byte* first, int count, std::byte* result) {
    GroupRows some = rows;
    some.received = first;
    some.pitch = bytes;
    some.own_index = -1;
    some.count = count;
    some.result = result;
    return some;
  };
  // Each group's result takes the place of the first of its members' rows.
  for (int group = 0; group < groups.count(); ++group) {
    std::byte* first = scratch + group * bytes;
    for (int member = 0; member < groups.size(group); ++member)
      std::copy_n(rows[groups.ranks[groups.starts[group] + member]].in, bytes,
                  first + member * bytes);
    combine(rows_at(first, groups.size(group), first));
  }
  combine(rows_at(scratch, groups.count(), rows.result));
}

void HeldException::throw_on_all_ranks(const Call& call) const {
  const int size = call.state().size();
  const auto describe = [](std::string& to) { to += "the end of a reduction"; };
  const Ballot mine{
      .maxima = {m_error ? static_cast<std::uint64_t>(size - call.state().rank()) : 0}};
  const Ballot all = call.state().communicator().agree(hash_of("the end of a reduction"),
                                                       call.function(), describe, mine);
  if (all.maxima[0] == 0) return;
  if (m_error) std::rethrow_exception(m_error);
  throw Error(text(call.function(), " on rank ", size - static_cast<int>(all.maxima[0]),
                   ": the reduction operation threw an exception"));
}

}  // namespace Irida::Impl
