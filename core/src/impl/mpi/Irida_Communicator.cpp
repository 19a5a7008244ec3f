#include <impl/mpi/Irida_Communicator.hpp>

#include <Host/Irida_Runtime.hpp>
#include <Host/Irida_Tuning.hpp>
#include <Irida_Error.hpp>
#include <impl/mpi/Irida_Environment.hpp>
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

  meet(parent, caller);
  MPI_Comm copy = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(parent, &copy), caller);
  check_mpi(MPI_Comm_dup(parent, &m_connection->for_user), caller);
  // The partners are the ranks that count_votes() deals with.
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

MPI_Status Communicator::await(MPI_Request& request, std::string_view caller, Awaited awaited) {
  constexpr double seconds_before_listening = 1e-3;
  // A rank that has given up may have done its part in this operation before.
  constexpr double seconds_of_grace = 1;
  const std::uint64_t began = steady_nanoseconds();
  const double timeout = m_connection->timeout_seconds;
  TimeOut time_out;
  std::string error;
  int failed_rank = -1;
  bool is_cancelling = false;
  for (std::uint64_t round = 1;; ++round) {
    int done = 0;
    MPI_Status status{};
    check_mpi(MPI_Test(&request, &done, &status), caller);
    if (done != 0) {
      int cancelled = 0;
      if (is_cancelling) MPI_Test_cancelled(&status, &cancelled);
      if (cancelled == 0) return status;
      give_up_for(awaited.rank, caller);
    }
    // Thrown only after one more poll, since this thread may have been descheduled meanwhile.
    if (!error.empty()) give_up(error, caller);
    if (failed_rank >= 0) give_up_for(failed_rank, caller);
    if (round % mpi_tests_per_yield != 0) continue;

    const std::uint64_t now = steady_nanoseconds();
    const double waited = 1e-9 * static_cast<double>(now - began);
    // Round 1 only yields. Adding 1 skips the rounds that probe MPI, as MPI_Test does that already.
    idle(waited < mpi_seconds_before_sleeping ? 1 : round + 1);
    if (time_out.has_passed(now, timeout_in_nanoseconds(timeout))) {
      error = text("Trank ", m_rank, " waited ", timeout, " s for ",
                   awaited.rank < 0 ? "the other ranks" : text("rank ", awaited.rank),
                   ". Every rank must make this call; raise IRIDA_TIMEOUT if they are only slow");
    }
    if (waited < seconds_before_listening) continue;
    for (const auto& [rank, cause] : m_connection->farewells()) {
      if (rank == awaited.rank && awaited.is_partners_message) {
        // MPI matches a rank's messages in order. So if the receive can still be cancelled now that
        // the farewell is here, its message was never sent.
        if (!std::exchange(is_cancelling, true)) MPI_Cancel(&request);
      } else if (waited > seconds_of_grace && ((!cause.empty() && awaited.needs_all_ranks) ||
                                               (rank == awaited.rank && awaited.needs_receiver))) {
        failed_rank = rank;
      }
    }
  }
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
                            0, handle(), &requests.front()),
                  caller);
      if (!outgoing.empty())
        check_mpi(MPI_Isend(outgoing.data(), static_cast<int>(outgoing.size()), MPI_INT64_T, other,
                            0, handle(), &requests.back()),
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
  constexpr std::uint64_t any = ~std::uint64_t{0};
  count_votes({any, any, static_cast<std::uint64_t>(m_rank), {}}, caller, own_error);
}

Communicator::Votes Communicator::count_votes(Votes mine, std::string_view caller,
                                              const std::string& own_error) {
  require_usable(caller);
  m_all_are_throwing = false;
  ++m_collective_rounds;
  Votes& combined = m_votes->front();
  Votes& incoming = m_votes->back();
  combined = mine;

  // Each round doubles the number of ranks that `combined` covers. Unlike MPI_Iallreduce, this can
  // name the rank that it is waiting for, and notice that it has left.
  for (std::int64_t step = 1; step < m_size; step *= 2) {
    const auto from = static_cast<int>((m_rank + m_size - step) % m_size);
    const auto to = static_cast<int>((m_rank + step) % m_size);
    MPI_Request receive = MPI_REQUEST_NULL;
    MPI_Request send = MPI_REQUEST_NULL;
    try {
      check_mpi(MPI_Irecv(&incoming, sizeof(Votes), MPI_BYTE, from, 0, handle(), &receive), caller);
      check_mpi(MPI_Isend(&combined, sizeof(Votes), MPI_BYTE, to, 0, handle(), &send), caller);
      await(receive, caller, {.rank = from, .is_partners_message = true});
      await(send, caller, {.rank = to});
    } catch (...) {
      abandon(encode_error());
      m_connection->leave_pending(receive, true, m_votes);
      m_connection->leave_pending(send, false, m_votes);
      throw;
    }
    combined.hash &= incoming.hash;
    combined.complement &= incoming.complement;
    combined.failed_rank = std::min(combined.failed_rank, incoming.failed_rank);
    combined.ballot.bits &= incoming.ballot.bits;
    for (std::size_t i = 0; i < combined.ballot.maxima.size(); ++i)
      combined.ballot.maxima[i] = std::max(combined.ballot.maxima[i], incoming.ballot.maxima[i]);
  }

  const auto failed_rank = static_cast<int>(combined.failed_rank);
  if (failed_rank == m_size) return combined;
  m_all_are_throwing = true;
  throw_encoded(text(caller, ": on rank ", failed_rank, ", "),
                broadcast(own_error, failed_rank, caller));
}

Ballot Communicator::agree(std::uint64_t hash, std::string_view caller, DescribeCall describe,
                           const Ballot& ballot) {
  // A bit survives in the hash or in its complement only if it is the same on all ranks.
  const Votes all = count_votes({hash, ~hash, static_cast<std::uint64_t>(m_size), ballot}, caller);
  if (all.hash == ~all.complement) return all.ballot;
  m_all_are_throwing = true;
  throw_disagreement(hash, describe, caller);
}

bool Communicator::is_same_on_all_ranks(std::uint64_t value, std::string_view caller) {
  std::array both{value, ~value};
  all_reduce(both, MPI_BAND, caller);
  return both[0] == ~both[1];
}

void Communicator::throw_disagreement(std::uint64_t hash, DescribeCall describe,
                                      std::string_view caller) {
  std::string call;
  describe(call);
  std::uint64_t first_hash = m_rank == 0 ? hash : 0;
  all_reduce({&first_hash, 1}, MPI_BOR, caller);
  const int other = lowest_rank_with(hash != first_hash, caller);
  const std::string first_call = broadcast(call, 0, caller);
  const std::string other_call = broadcast(call, other, caller);
  throw Disagreement(text(caller, ": rank 0 asked for ", first_call, ", but rank ", other,
                          " asked for ", other_call, ". All ranks must make the same call"));
}

}  // namespace Irida::Impl
