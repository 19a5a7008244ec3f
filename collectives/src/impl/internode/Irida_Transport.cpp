#include <impl/internode/Irida_Transport.hpp>

#include <impl/mpi/Irida_Environment.hpp>
#include <impl/sync/Irida_Wait.hpp>

#include <algorithm>
#include <utility>

namespace Irida::Impl {

Transport::Transport(ContextState& state, Traffic traffic, int tag, std::size_t steps,
                     std::shared_ptr<const void> buffers)
    : m_state(state),
      m_comm(state.communicator()),
      m_traffic(traffic),
      m_tag(tag),
      m_buffers(std::move(buffers)) {
  constexpr std::size_t longest_name = 63;
  m_what.reserve(longest_name);
  m_steps.reserve(steps);
}

Transport::~Transport() {
  if (!mpi_is_running()) return;
  if (m_traffic == Traffic::Plan) {
    for (Step& step : m_steps)
      m_comm.leave_pending(step.request, step.kind == Kind::Receive, m_buffers);
  } else if (m_in_flight > 0) {
    // These may never be matched, and the other ends of a collective need not be partners.
    never_free(m_buffers);
    m_comm.connection().keep_handle();
  }
  if (m_unit != MPI_DATATYPE_NULL) MPI_Type_free(&m_unit);
}

void Transport::clear(const std::string& what, std::uint64_t signature) {
  m_comm.require_usable(what);
  m_what = what;
  m_signature = signature;
  m_steps.clear();
  m_has_started = false;
  m_taken = m_done = 0;
}

void Transport::copy(Bytes to, const std::byte* from) {
  if (!to.empty() && to.data() != from) m_steps.push_back({Kind::Copy, to, from});
}

void Transport::work_after_round() {
  end_round();
  m_steps.push_back({Kind::Work});
}

void Transport::start(Step& message) {
  const std::size_t bytes = message.bytes.size();
  const bool is_long = !std::in_range<int>(bytes);
  if (is_long && m_unit == MPI_DATATYPE_NULL) {
    check_mpi(MPI_Type_contiguous(unit_bytes, MPI_BYTE, &m_unit), m_what);
    check_mpi(MPI_Type_commit(&m_unit), m_what);
  }
  const auto count = static_cast<int>(is_long ? bytes / unit_bytes : bytes);
  MPI_Datatype type = is_long ? m_unit : MPI_BYTE;
  std::byte* data = message.bytes.data();
  check_mpi(
      message.kind == Kind::Send
          ? MPI_Isend(data, count, type, message.rank, m_tag, m_comm.handle(), &message.request)
          : MPI_Irecv(data, count, type, message.rank, m_tag, m_comm.handle(), &message.request),
      m_what);
  ++m_in_flight;
}

void Transport::post() {
  if (!std::exchange(m_has_started, true)) {
    m_comm.require_usable(m_what);
    if (on_start) on_start(*this);
  }
  for (; m_taken < m_steps.size(); ++m_taken) {
    Step& step = m_steps[m_taken];
    switch (step.kind) {
      case Kind::Send:
      case Kind::Receive:
        if (m_traffic == Traffic::Collective && m_in_flight >= mpi_window) return;
        start(step);
        break;
      case Kind::Copy:
        std::copy_n(step.source, step.bytes.size(), step.bytes.data());
        break;
      case Kind::EndRound:
        if (m_in_flight > 0) return;
        break;
      case Kind::Work:
        work();
        break;
    }
  }
}

bool Transport::test(Step& message, bool is_awaited) {
  const bool is_collective = m_traffic == Traffic::Collective;
  const bool receives = message.kind == Kind::Receive;
  const Awaited awaited{.rank = message.rank,
                        .is_partners_message = receives && !is_collective,
                        .needs_all_ranks = is_collective,
                        .needs_receiver = !receives && m_traffic == Traffic::Payload,
                        .counts_time = is_awaited};
  MPI_Status status{};
  if (!m_comm.test(message.request, m_watch, m_what, awaited, &status)) return false;
  --m_in_flight;
  if (receives && m_traffic == Traffic::Plan) {
    MPI_Count bytes = 0;
    MPI_Get_elements_x(&status, std::in_range<int>(message.bytes.size()) ? MPI_BYTE : m_unit,
                       &bytes);
    if (bytes == 0) m_refuser = message.rank;
  }
  return true;
}

Task::State Transport::advance(bool is_awaited) {
  for (post(); m_done < m_taken && m_refuser < 0; ++m_done) {
    Step& step = m_steps[m_done];
    if (step.request == MPI_REQUEST_NULL) continue;
    if (!test(step, is_awaited)) return State::Working;
    post();
  }
  if (m_refuser < 0) return State::Finished;
  if (!is_awaited) return State::Idle;
  post_fatal_failure(m_state.status_page(),
                     {Activity::Collective, Fault::Refused, ~m_refuser, 0, 0, m_signature});
  return State::Finished;
}

bool Transport::is_hopeless() const {
  if (m_refuser >= 0) return true;
  const std::map<int, std::string> farewells = m_comm.connection().farewells();
  return !farewells.empty() && std::ranges::any_of(m_steps, [&](const Step& step) {
    if (step.kind != Kind::Receive || !farewells.contains(step.rank)) return false;
    int done = 0;
    check_mpi(MPI_Request_get_status(step.request, &done, MPI_STATUS_IGNORE), m_what);
    return done == 0;
  });
}

}  // namespace Irida::Impl
