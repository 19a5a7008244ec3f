#include <impl/neighbour/Irida_NeighbourPlan.hpp>

#include <impl/mpi/Irida_Tags.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <utility>

namespace Irida::Impl {
namespace {

struct PlanCounter : ContextExtension {
  std::uint64_t made = 0;
};

}  // namespace

Ballot PlanSetup::introduce(const std::string& description, std::span<const FieldView> fields,
                            int dimensions, Cards& cards, const Ballot& ballot) {
  return m_state.communicator().agree_then_all_to_all(
      hash_combine(hash_of(description), hash_of(fields, dimensions)), m_name,
      [&](std::string& to) { describe(to += description, fields, dimensions); }, ballot,
      cards.all(), cards.all());
}

std::byte* PlanSetup::allocate(std::int64_t bytes, std::vector<Letter>& letters,
                               std::uint64_t* bits) {
  for (const Letter& letter : letters) {
    if (!std::in_range<int>(std::max(letter.outgoing.size(), letter.incoming.size())))
      reject("its lists for rank ", letter.rank, " must have fewer than 2^31 entries");
  }
  // MPI may still use them after a time-out.
  const auto in_the_post = std::make_shared<std::vector<Letter>>(std::move(letters));
  const auto deliver = [&](std::uint64_t all_bits) {
    if (bits != nullptr) *bits = all_bits;
    m_state.communicator().exchange(in_the_post, m_name);
  };
  std::byte* block = m_allocate({.label = "inboxes",
                                 .type = "bytes",
                                 .alignment = Workspace::margin,
                                 .layout = m_name,
                                 .extents = {},
                                 .min_bytes = static_cast<std::size_t>(bytes),
                                 .on_agreement = deliver,
                                 .bits = bits != nullptr ? *bits : 0});
  letters = std::move(*in_the_post);
  return block;
}

int code_of(const ContextState& state, int rank) {
  const std::vector<int>& peers = state.peers().ranks;
  if (!state.is_peer(rank)) return ~rank;
  return static_cast<int>(std::ranges::lower_bound(peers, rank) - peers.begin());
}

std::byte* on_peer(const ContextState& state, int rank, std::byte* local) {
  return add_bytes(local, state.peer_table().offsets.host[rank]);
}

NeighbourPlan::NeighbourPlan(const PlanSetup& setup)
    : m_state(setup.state().shared_from_this()), m_number(m_state->extension<PlanCounter>().made) {}

void NeighbourPlan::open_routes(Routes all) {
  m_messages = std::make_unique<NeighbourMessages>(*m_state, Tags::plans[m_number], std::move(all));
  CallSequence::RefuseByMpi refuse;
  if (!m_messages->all().empty())
    refuse = [this](const std::string& function, const std::string&) {
      m_messages->refuse(function);
    };
  m_calls = std::make_shared<CallSequence>(m_state->status(), m_number, std::move(refuse));
}

void NeighbourPlan::create_with(ContextState& state, const std::string& name,
                                FunctionRef<NeighbourPlan*(PlanSetup&)> make) {
  NeighbourPlan* plan = nullptr;
  const BlockReference block(state.allocate_during(name, [&](Allocate allocate) {
    PlanSetup setup(state, name, allocate);
    plan = make(setup);
  }));
  plan->m_block = block;
  ++state.extension<PlanCounter>().made;
  plan->messages().add_partners();
}

bool NeighbourPlan::is_ready(const std::string& function,
                             FunctionRef<bool(const Channel&)> peers_are_ready) {
  RuntimeState& runtime = RuntimeState::of(*m_state);
  ContextLock lock(runtime.busy, function);
  const std::scoped_lock holding(lock);
  if (!pending) reject(function, ": no call on this plan has begun");
  if (m_state->has_failed() || m_state->communicator().is_abandoned()) return true;

  bool ready =
      pending->is_on_gpu || peers_are_ready(Channel(runtime.among_peers, 0, pending->call));
  if (m_calls->uses_mpi()) {
    const MpiUse use(function);
    ready = m_messages->have_arrived() && ready;
  } else if (!ready) {
    make_mpi_progress();
  }
  if (ready) return true;
  idle(1);  // the neighbour may need this core
  return pending->time_out.has_passed(steady_nanoseconds(), m_state->status().timeout_nanoseconds);
}

}  // namespace Irida::Impl
