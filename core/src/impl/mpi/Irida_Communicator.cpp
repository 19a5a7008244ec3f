#include <impl/mpi/Irida_Communicator.hpp>

#include <Host/Irida_Runtime.hpp>
#include <Host/Irida_Tuning.hpp>
#include <Irida_Error.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <mutex>
#include <new>

namespace Irida::Impl {

void check_mpi(int status, std::string_view caller) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  int length = 0;
  MPI_Error_string(status, message.data(), &length);
  throw Error(text(caller, ": MPI reports: ", message.data()));
}

void never_free(const std::shared_ptr<const void>& buffers) {
  static std::mutex mutex;
  // Never destroyed: at exit, MPI and the GPU's run time may be gone.
  static auto* const kept = new std::vector<std::shared_ptr<const void>>;
  const std::scoped_lock lock(mutex);
  kept->push_back(buffers);
}

namespace {

/// Runs `step`, and returns what it throws in a form that can be broadcast: a letter for the type
/// (A for InvalidArgument, M for OutOfMemory, E for Error), then the message. Empty if it succeeds.
std::string run_and_encode(FunctionRef<void()> step) {
  try {
    step();
    return {};
  } catch (const InvalidArgument& error) {
    return text('A', error.what());
  } catch (const OutOfMemory& error) {
    return text('M', error.what());
  } catch (const std::bad_alloc& error) {
    return text('M', error.what());
  } catch (const std::exception& error) {
    return text('E', error.what());
  }
}

}  // namespace

void Communicator::complete(std::string_view caller, const std::shared_ptr<const void>& buffers,
                            FunctionRef<int(MPI_Request*)> start) {
  require_usable(caller);
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(start(&request), caller);
  await(request, caller, buffers);
}

Communicator::Communicator(MPI_Comm parent, double timeout_seconds, std::string_view caller)
    : m_timeout_seconds(timeout_seconds) {
  if (!mpi_is_running()) {
    throw Error(
        text(caller, ": MPI is not running; create contexts between MPI_Init and MPI_Finalize"));
  }
  if (parent == MPI_COMM_NULL) reject(caller, ": the communicator is MPI_COMM_NULL");
  int is_inter = 0;
  check_mpi(MPI_Comm_test_inter(parent, &is_inter), caller);
  if (is_inter != 0) reject(caller, ": got an intercommunicator; use MPI_Intercomm_merge first");
  MPI_Comm_rank(parent, &m_rank);
  // MPI_Comm_dup cannot time out, so first make sure that every rank is here.
  complete(caller, nullptr, [&](MPI_Request* request) { return MPI_Ibarrier(parent, request); });
  MPI_Comm copy = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(parent, &copy), caller);
  adopt(copy);
}

Communicator::~Communicator() {
  // The standard calls this collective, but Open MPI and MPICH do not communicate in it.
  if (mpi_is_running() && !m_abandoned && m_comm != MPI_COMM_NULL) MPI_Comm_free(&m_comm);
}

void Communicator::adopt(MPI_Comm comm) {
  m_comm = comm;
  MPI_Comm_set_errhandler(m_comm, MPI_ERRORS_RETURN);
  MPI_Comm_rank(m_comm, &m_rank);
  MPI_Comm_size(m_comm, &m_size);
}

std::unique_ptr<Communicator> Communicator::split(int color, int key, std::string_view caller) {
  MPI_Comm comm = MPI_COMM_NULL;
  check_mpi(color == same_node
                ? MPI_Comm_split_type(m_comm, MPI_COMM_TYPE_SHARED, key, MPI_INFO_NULL, &comm)
                : MPI_Comm_split(m_comm, color, key, &comm),
            caller);
  return std::unique_ptr<Communicator>(new Communicator(comm, m_timeout_seconds));
}

void Communicator::require_usable(std::string_view caller) const {
  if (m_abandoned)
    throw Error(text(caller, ": an earlier call on this context timed out; create a new context"));
}

MPI_Status Communicator::await(MPI_Request& request, std::string_view caller,
                               const std::shared_ptr<const void>& buffers, int other) {
  const std::uint64_t began = steady_nanoseconds();
  bool timed_out = false;
  for (std::uint64_t round = 1;; ++round) {
    int done = 0;
    MPI_Status status{};
    check_mpi(MPI_Test(&request, &done, &status), caller);
    if (done != 0) return status;
    // Tested only after one more poll, since this thread may have been descheduled meanwhile.
    if (timed_out) break;
    if (round % mpi_tests_per_yield != 0) continue;
    const double waited = 1e-9 * static_cast<double>(steady_nanoseconds() - began);
    // Round 1 only yields. Adding 1 skips the rounds that probe MPI, as MPI_Test does that already.
    idle(waited < mpi_seconds_before_sleeping ? 1 : round + 1);
    timed_out = m_timeout_seconds > 0 && waited > m_timeout_seconds;
  }
  m_abandoned = true;
  never_free(buffers);
  throw Timeout(
      text(caller, ": rank ", m_rank, " waited ", m_timeout_seconds, " s for ",
           other < 0 ? "the other ranks" : text("rank ", other),
           ". Every rank must make this call; raise IRIDA_TIMEOUT if they are only slow"));
}

std::span<std::uint64_t> Communicator::scratch(std::size_t count, std::string_view caller) {
  require_usable(caller);
  m_scratch->resize(count);
  return *m_scratch;
}

void Communicator::all_to_all(std::span<std::int64_t> receive, std::span<const std::int64_t> send,
                              std::string_view caller) {
  const std::span outgoing = scratch(2 * send.size(), caller);
  const std::span incoming = outgoing.subspan(send.size());
  const int per_rank = static_cast<int>(send.size()) / m_size;
  std::ranges::copy(send, outgoing.begin());
  complete(caller, m_scratch, [&](MPI_Request* request) {
    return MPI_Ialltoall(outgoing.data(), per_rank, MPI_UINT64_T, incoming.data(), per_rank,
                         MPI_UINT64_T, m_comm, request);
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
  fail_together(caller, [&] {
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
  });
  for (std::size_t r = 0; r < lists.size(); ++r)
    std::ranges::copy(lists[r], out.entries.begin() + out.starts[r]);
  complete(caller, directions, [&](MPI_Request* request) {
    return MPI_Ialltoallv(out.entries.data(), out.counts.data(), out.starts.data(), MPI_INT64_T,
                          in.entries.data(), in.counts.data(), in.starts.data(), MPI_INT64_T,
                          m_comm, request);
  });
  Lists received;
  for (std::size_t r = 0; r < lists.size(); ++r)
    received.emplace_back(in.entries.begin() + in.starts[r],
                          in.entries.begin() + in.starts[r] + in.counts[r]);
  return received;
}

void Communicator::all_reduce(std::span<std::uint64_t> values, MPI_Op op, std::string_view caller) {
  const std::span entries = scratch(values.size(), caller);
  std::ranges::copy(values, entries.begin());
  complete(caller, m_scratch, [&](MPI_Request* request) {
    return MPI_Iallreduce(MPI_IN_PLACE, entries.data(), static_cast<int>(entries.size()),
                          MPI_UINT64_T, op, m_comm, request);
  });
  std::ranges::copy(entries, values.begin());
}

std::string Communicator::broadcast(const std::string& value, int root, std::string_view caller) {
  std::uint64_t length = m_rank == root ? value.size() : 0;
  all_reduce({&length, 1}, MPI_MAX, caller);
  const auto buffer = std::make_shared<std::string>(value);
  buffer->resize(length);
  complete(caller, buffer, [&](MPI_Request* request) {
    return MPI_Ibcast(buffer->data(), static_cast<int>(length), MPI_CHAR, root, m_comm, request);
  });
  return *buffer;
}

int Communicator::lowest_rank_with(bool condition, std::string_view caller) {
  auto lowest = static_cast<std::uint64_t>(condition ? m_rank : m_size);
  all_reduce({&lowest, 1}, MPI_MIN, caller);
  return static_cast<int>(lowest);
}

void Communicator::fail_together(std::string_view caller, FunctionRef<void()> step) {
  const std::string own_error = run_and_encode(step);
  const int failed_rank = lowest_rank_with(!own_error.empty(), caller);
  if (failed_rank == m_size) return;
  const std::string error = broadcast(own_error, failed_rank, caller);
  const std::string message = text(caller, ": on rank ", failed_rank, ", ", error.substr(1));
  if (error[0] == 'A') throw InvalidArgument(message);
  if (error[0] == 'M') throw OutOfMemory(message);
  throw Error(message);
}

std::uint64_t Communicator::agree(std::uint64_t hash, std::string_view caller,
                                  DescribeCall describe, std::uint64_t bits) {
  // The ranks AND together the hash, its complement and `bits`. A bit of the hash survives in one
  // of the first two only if it is the same on all ranks.
  constexpr int count = 3;
  const std::span buffer = scratch(2 * count, caller);
  const std::span combined = buffer.first(count), incoming = buffer.last(count);
  std::ranges::copy(std::array{hash, ~hash, bits}, combined.begin());
  // Each round doubles the number of ranks that `combined` covers. Unlike MPI_Iallreduce, this can
  // name the rank that it is waiting for.
  for (std::int64_t step = 1; step < m_size; step *= 2) {
    const auto from = static_cast<int>((m_rank + m_size - step) % m_size);
    const auto to = static_cast<int>((m_rank + step) % m_size);
    std::array<MPI_Request, 2> requests{};
    check_mpi(MPI_Irecv(incoming.data(), count, MPI_UINT64_T, from, 0, m_comm, &requests[0]),
              caller);
    check_mpi(MPI_Isend(combined.data(), count, MPI_UINT64_T, to, 0, m_comm, &requests[1]), caller);
    await(requests[0], caller, m_scratch, from);
    await(requests[1], caller, m_scratch, to);
    std::ranges::transform(combined, incoming, combined.begin(), std::bit_and{});
  }
  if (combined[0] != ~combined[1]) throw_disagreement(hash, describe, caller);
  return combined[2];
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
