#include <impl/mpi/Irida_Communicator.hpp>

#include <Host/Irida_Runtime.hpp>
#include <Host/Irida_Tuning.hpp>
#include <Irida_Error.hpp>
#include <impl/mpi/Irida_Environment.hpp>
#include <impl/mpi/Irida_Tags.hpp>
#include <impl/sync/Irida_TimeOut.hpp>
#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_EncodedError.hpp>
#include <impl/util/Irida_Identity.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

namespace Irida::Impl {

void check_mpi(int status, std::string_view caller) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  int length = 0;
  MPI_Error_string(status, message.data(), &length);
  throw Error(text(caller, ": MPI reports: ", message.data()));
}

void Communicator::complete(std::string_view caller, const std::shared_ptr<const void>& buffers,
                            FunctionRef<int(MPI_Request*)> start) {
  require_usable(caller);
  check_for_failures(caller);
  start_and_await(caller, buffers, start);
}

void Communicator::start_and_await(std::string_view caller,
                                   const std::shared_ptr<const void>& buffers,
                                   FunctionRef<int(MPI_Request*)> start) {
  ++m_collective_rounds;
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(start(&request), caller);
  try {
    await(request, caller);
  } catch (...) {
    never_free(buffers);
    m_connection->keep_handle();
    throw;
  }
}

Communicator::Communicator(MPI_Comm parent, double timeout_seconds, std::string_view caller) {
  if (!mpi_is_running()) {
    throw Error(
        text(caller, ": MPI is not running; create contexts between MPI_Init and MPI_Finalize"));
  }
  if (parent == MPI_COMM_NULL) reject(caller, ": the communicator is MPI_COMM_NULL");
  const MpiUse use(caller);
  int is_inter = 0;
  check_mpi(MPI_Comm_test_inter(parent, &is_inter), caller);
  if (is_inter != 0) reject(caller, ": got an intercommunicator; use MPI_Intercomm_merge first");
  MPI_Comm_rank(parent, &m_rank);
  MPI_Comm_size(parent, &m_size);
  m_connection = std::make_shared<Connection>(m_size);
  set_timeout(timeout_seconds);
  m_agreement = std::make_unique<Agreement>(*this);

  meet(parent, caller);
  MPI_Comm copy = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(parent, &copy), caller);
  check_mpi(MPI_Comm_dup(parent, &m_connection->for_user), caller);
  // The partners are the ranks that an Agreement deals with.
  for (std::int64_t step = 1; step < m_size; step *= 2) {
    for (const std::int64_t ahead : {step, m_size - step})
      m_connection->add_partner(static_cast<int>((m_rank + ahead) % m_size));
  }
  open(copy);
}

Communicator::Communicator(Communicator* parent)
    : m_connection(std::make_shared<Connection>(0)), m_parent(parent) {
  set_timeout(parent->m_connection->timeout_seconds);
}

Communicator::~Communicator() {
  m_progress.stop();
  m_agreement.reset();
  if (mpi_is_running()) m_connection->close();
}

void Communicator::open(MPI_Comm comm) {
  MPI_Comm_rank(comm, &m_rank);
  MPI_Comm_size(comm, &m_size);
  m_connection->open(comm);
}

// A barrier alone would let a late rank through, since the others have entered it, even if they
// have given up by now. So a second round says whether any has. A rank that gives up starts that
// round without waiting for it. That also keeps the ranks' collectives on `comm` in step.
void Communicator::meet(MPI_Comm comm, std::string_view caller) {
  const auto gave_up = std::make_shared<int>(-1);  // the highest rank that did
  const auto start_second_round = [&](MPI_Request* request) {
    return MPI_Iallreduce(MPI_IN_PLACE, gave_up.get(), 1, MPI_INT, MPI_MAX, comm, request);
  };
  try {
    complete(caller, nullptr, [&](MPI_Request* request) { return MPI_Ibarrier(comm, request); });
  } catch (const Timeout&) {
    *gave_up = m_rank;
    never_free(gave_up);
    m_connection->keep_handle();
    MPI_Request request = MPI_REQUEST_NULL;
    start_second_round(&request);
    throw;
  }
  complete(caller, gave_up, start_second_round);
  if (*gave_up < 0) return;
  give_up(text("Trank ", *gave_up, " gave up waiting before all ranks had arrived, rank ", m_rank,
               " among them. Raise IRIDA_TIMEOUT if some are only slow"),
          caller);
}

std::unique_ptr<Communicator> Communicator::split(int color, int key, std::string_view caller) {
  std::unique_ptr<Communicator> part(new Communicator(this));
  meet(handle(), caller);
  MPI_Comm comm = MPI_COMM_NULL;
  check_mpi(color == same_node
                ? MPI_Comm_split_type(handle(), MPI_COMM_TYPE_SHARED, key, MPI_INFO_NULL, &comm)
                : MPI_Comm_split(handle(), color, key, &comm),
            caller);
  part->open(comm);
  return part;
}

void Communicator::abandon(const std::string& cause) {
  const std::scoped_lock lock(m_abandoning);
  if (is_abandoned()) return;
  m_cause = cause;
  m_connection->say_farewell(cause);
}

void Communicator::give_up(const std::string& error, std::string_view caller) {
  abandon(error);
  throw_encoded(text(caller, ": "), error);
}

void Communicator::give_up_for(int rank, std::string_view caller) {
  const std::string cause = m_connection->farewells().at(rank);
  if (cause.empty())
    give_up(text("Drank ", rank, " has destroyed its context instead of making this call"), caller);
  abandon(cause);  // as it is, so that it does not grow on its way from rank to rank
  const std::string message =
      text(caller, ": rank ", rank, " threw an error instead of making this call (",
           cause.substr(1), ')');
  if (cause[0] == 'T') throw Timeout(message);
  throw Disagreement(message);
}

void Communicator::require_usable(std::string_view caller) const {
  if (!is_abandoned()) return;
  if (m_cause.empty()) throw Error(text(caller, ": MPI has been finalised"));
  throw Error(text(caller, ": an earlier call on this context failed (", m_cause.substr(1),
                   "); create a new context"));
}

bool Communicator::test(MPI_Request& request, Watch& watch, std::string_view caller,
                        const Awaited& awaited, MPI_Status* status) {
  if (request == MPI_REQUEST_NULL) return true;
  int done = 0;
  MPI_Status found{};
  check_mpi(MPI_Test(&request, &done, &found), caller);
  if (done != 0) {
    int cancelled = 0;
    if (watch.is_cancelling) MPI_Test_cancelled(&found, &cancelled);
    watch = {};
    if (cancelled != 0) give_up_for(awaited.rank, caller);
    if (status != nullptr) *status = found;
    return true;
  }
  // Thrown only after one more test, since this thread may have been descheduled meanwhile.
  if (watch.has_timed_out) {
    give_up(text("Trank ", m_rank, " waited ", m_connection->timeout_seconds.load(), " s for ",
                 awaited.rank < 0 ? "the other ranks" : text("rank ", awaited.rank),
                 ". Every rank must make this call; raise IRIDA_TIMEOUT if they are only slow"),
            caller);
  }
  if (watch.failed_rank >= 0) give_up_for(watch.failed_rank, caller);
  if (awaited.counts_time && ++watch.tests % mpi_tests_per_yield == 0)
    look_around(request, watch, awaited);
  return false;
}

void Communicator::look_around(MPI_Request& request, Watch& watch, const Awaited& awaited) {
  constexpr double seconds_before_listening = 1e-3;
  // A rank that has given up may have done its part in this operation before.
  constexpr double seconds_of_grace = 1;
  const std::uint64_t now = steady_nanoseconds();
  if (watch.began == 0) watch.began = now;
  const double waited = 1e-9 * static_cast<double>(now - watch.began);
  watch.has_timed_out =
      watch.time_out.has_passed(now, timeout_in_nanoseconds(m_connection->timeout_seconds));
  if (waited < seconds_before_listening) return;
  for (const auto& [rank, cause] : m_connection->farewells()) {
    if (rank == awaited.rank && awaited.is_partners_message) {
      // MPI matches a rank's messages in order. So if the receive can still be cancelled now that
      // the farewell is here, its message was never sent.
      if (!std::exchange(watch.is_cancelling, true)) MPI_Cancel(&request);
    } else if (waited > seconds_of_grace && ((!cause.empty() && awaited.needs_all_ranks) ||
                                             (rank == awaited.rank && awaited.needs_receiver))) {
      watch.failed_rank = rank;
    }
  }
}

MPI_Status Communicator::await(MPI_Request& request, std::string_view caller, Awaited awaited) {
  Watch watch;
  MPI_Status status{};
  for (MpiBackOff back_off; !test(request, watch, caller, awaited, &status);) back_off.pause();
  return status;
}

void Communicator::leave_pending(MPI_Request& request, bool receives,
                                 std::shared_ptr<const void> buffers) {
  if (request == MPI_REQUEST_NULL || !mpi_is_running()) return;
  m_connection->leave_pending(std::exchange(request, MPI_REQUEST_NULL), receives,
                              std::move(buffers));
}

std::span<std::uint64_t> Communicator::scratch(std::size_t count, std::string_view caller) {
  require_usable(caller);
  m_scratch->resize(count);
  return *m_scratch;
}

void Communicator::all_to_all(std::span<std::int64_t> receive, std::span<const std::int64_t> send,
                              std::string_view caller) {
  scratch(2 * send.size(), caller);
  check_for_failures(caller);
  exchange_parts(receive, send, caller);
}

Ballot Communicator::agree_then_all_to_all(std::uint64_t hash, std::string_view caller,
                                           DescribeCall describe, const Ballot& ballot,
                                           std::span<std::int64_t> receive,
                                           std::span<const std::int64_t> send) {
  scratch(2 * send.size(), caller);
  const Ballot all = agree(hash, caller, describe, ballot);
  exchange_parts(receive, send, caller);
  return all;
}

void Communicator::exchange_parts(std::span<std::int64_t> receive,
                                  std::span<const std::int64_t> send, std::string_view caller) {
  const std::span outgoing(*m_scratch);
  const std::span incoming = outgoing.subspan(send.size());
  const int per_rank = static_cast<int>(send.size()) / m_size;
  std::ranges::copy(send, outgoing.begin());
  start_and_await(caller, m_scratch, [&](MPI_Request* request) {
    return MPI_Ialltoall(outgoing.data(), per_rank, MPI_UINT64_T, incoming.data(), per_rank,
                         MPI_UINT64_T, handle(), request);
  });
  std::ranges::copy(incoming, receive.begin());
}

Communicator::Lists Communicator::all_to_all(const Lists& lists, std::string_view caller) {
  // The arguments of MPI_Ialltoallv for sending, or for receiving.
  struct Direction {
    std::vector<std::int64_t> entries, lengths;
    std::vector<int> counts, starts;
  };
  const auto directions = std::make_shared<std::array<Direction, 2>>();
  Direction& out = directions->front();
  Direction& in = directions->back();
  for (const std::vector<std::int64_t>& list : lists) out.lengths.push_back(std::ssize(list));
  in.lengths.resize(lists.size());
  all_to_all(in.lengths, out.lengths, caller);
  for (Direction& direction : *directions) {
    std::int64_t total = 0;
    for (const std::int64_t length : direction.lengths) {
      direction.starts.push_back(static_cast<int>(total));
      direction.counts.push_back(static_cast<int>(length));
      total += length;
    }
    if (total > std::numeric_limits<int>::max())
      reject("its lists have ", total, " entries, and the limit is 2^31 - 1");
    // One more, since MPI may reject a null buffer.
    direction.entries.resize(static_cast<std::size_t>(total) + 1);
  }
  for (std::size_t r = 0; r < lists.size(); ++r)
    std::ranges::copy(lists[r], out.entries.begin() + out.starts[r]);
  complete(caller, directions, [&](MPI_Request* request) {
    return MPI_Ialltoallv(out.entries.data(), out.counts.data(), out.starts.data(), MPI_INT64_T,
                          in.entries.data(), in.counts.data(), in.starts.data(), MPI_INT64_T,
                          handle(), request);
  });
  Lists received;
  for (std::size_t r = 0; r < lists.size(); ++r)
    received.emplace_back(in.entries.begin() + in.starts[r],
                          in.entries.begin() + in.starts[r] + in.counts[r]);
  return received;
}

void Communicator::exchange(const std::shared_ptr<std::vector<Letter>>& letters,
                            std::string_view caller) {
  try {
    for (auto& [other, outgoing, incoming, requests] : *letters) {
      if (!incoming.empty())
        check_mpi(MPI_Irecv(incoming.data(), static_cast<int>(incoming.size()), MPI_INT64_T, other,
                            Tags::letter, handle(), &requests.front()),
                  caller);
      if (!outgoing.empty())
        check_mpi(MPI_Isend(outgoing.data(), static_cast<int>(outgoing.size()), MPI_INT64_T, other,
                            Tags::letter, handle(), &requests.back()),
                  caller);
    }
    for (Letter& letter : *letters) {
      for (MPI_Request& request : letter.requests) await(request, caller, {.rank = letter.rank});
    }
  } catch (...) {
    abandon(encode_error());
    for (const Letter& letter : *letters) {
      m_connection->leave_pending(letter.requests.front(), true, letters);
      m_connection->leave_pending(letter.requests.back(), false, letters);
    }
    throw;
  }
}

void Communicator::all_reduce(std::span<std::uint64_t> values, MPI_Op op, std::string_view caller) {
  const std::span entries = scratch(values.size(), caller);
  std::ranges::copy(values, entries.begin());
  complete(caller, m_scratch, [&](MPI_Request* request) {
    return MPI_Iallreduce(MPI_IN_PLACE, entries.data(), static_cast<int>(entries.size()),
                          MPI_UINT64_T, op, handle(), request);
  });
  std::ranges::copy(entries, values.begin());
}

const std::byte* Communicator::share_bytes(std::span<const std::byte> mine, int root,
                                           std::string_view caller) {
  const bool from_all = root < 0;
  const std::size_t total = mine.size() * (from_all ? m_size : 1);
  std::byte* all =
      std::as_writable_bytes(scratch(divide_up(total, sizeof(std::uint64_t)), caller)).data();
  std::ranges::copy(mine, all + (from_all ? m_rank * mine.size() : 0));
  const auto bytes = static_cast<int>(mine.size());
  complete(caller, m_scratch, [&](MPI_Request* request) {
    return from_all
               ? MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, all, bytes, MPI_BYTE, handle(), request)
               : MPI_Ibcast(all, bytes, MPI_BYTE, root, handle(), request);
  });
  return all;
}

std::string Communicator::broadcast(const std::string& value, int root, std::string_view caller) {
  std::uint64_t length = m_rank == root ? value.size() : 0;
  all_reduce({&length, 1}, MPI_MAX, caller);
  const auto buffer = std::make_shared<std::string>(value);
  buffer->resize(length);
  complete(caller, buffer, [&](MPI_Request* request) {
    return MPI_Ibcast(buffer->data(), static_cast<int>(length), MPI_CHAR, root, handle(), request);
  });
  return *buffer;
}

int Communicator::lowest_rank_with(bool condition, std::string_view caller) {
  auto lowest = static_cast<std::uint64_t>(condition ? m_rank : m_size);
  all_reduce({&lowest, 1}, MPI_MIN, caller);
  return static_cast<int>(lowest);
}

void Communicator::check_for_failures(std::string_view caller) {
  if (m_parent != nullptr) return m_parent->check_for_failures(caller);
  if (m_open_steps == 0 || m_all_are_throwing) return;
  agree(hash_of("no rank has failed"), caller, [&](std::string& call) { call += caller; });
}

void Communicator::fail_together(std::string_view caller, FunctionRef<void()> step) {
  const MpiUse use(caller);
  require_usable(caller);
  std::string own_error;
  m_all_are_throwing = false;
  ++m_open_steps;
  try {
    step();
    check_for_failures(caller);
    --m_open_steps;
    return;
  } catch (...) {
    --m_open_steps;
    if (m_all_are_throwing || is_abandoned()) throw;
    own_error = encode_error();
  }
  const auto describe = [&](std::string& to) { to += own_error; };
  run_agreement([&] { m_agreement->prepare_failure(caller, describe); });
}

int Communicator::next_collective_tag() {
  constexpr auto tags = static_cast<std::uint64_t>(Tags::collectives.count);
  ++m_collective_rounds;
  if (++m_agreements > tags && end_old_agreement) end_old_agreement(m_agreements - tags);
  return Tags::collectives[m_agreements];
}

void Communicator::run_agreement(FunctionRef<void()> prepare) {
  m_all_are_throwing = false;
  try {
    prepare();
    for (MpiBackOff back_off; m_agreement->advance(true) != Task::State::Finished;)
      back_off.pause();
  } catch (...) {
    m_has_reported_failure = is_abandoned();
    m_all_are_throwing = !m_has_reported_failure;
    throw;
  }
}

Ballot Communicator::agree(std::uint64_t hash, std::string_view caller, DescribeCall describe,
                           const Ballot& ballot, const Cargo& cargo) {
  run_agreement([&] { m_agreement->prepare(hash, caller, describe, ballot, cargo); });
  return m_agreement->ballot();
}

bool Communicator::is_same_on_all_ranks(std::uint64_t value, std::string_view caller) {
  std::array both{value, ~value};
  all_reduce(both, MPI_BAND, caller);
  return both[0] == ~both[1];
}

}  // namespace Irida::Impl
