#include <impl/mpi/Irida_Communicator.hpp>

#include <Host/Irida_Runtime.hpp>
#include <Irida_Error.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <mutex>
#include <new>

namespace Irida::Impl {

void check_mpi(int status, std::string_view what) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  int length = 0;
  MPI_Error_string(status, message.data(), &length);
  throw Error(text(what, ": MPI reports: ", message.data()));
}

void never_free(const std::shared_ptr<const void>& buffers) {
  static std::mutex mutex;
  // Never destroyed: at exit, MPI and the GPU's run time may be gone.
  static auto* const kept = new std::vector<std::shared_ptr<const void>>;
  const std::scoped_lock lock(mutex);
  kept->push_back(buffers);
}

namespace {

/// An error travels as a letter for its type, then its message. No error gives no text.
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

template <class Start>
void Communicator::complete(std::string_view what, const std::shared_ptr<const void>& buffers,
                            const Start& start) {
  require_usable(what);
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(start(&request), what);
  await(request, what, buffers);
}

Communicator::Communicator(MPI_Comm parent, double timeout_seconds, std::string_view what)
    : m_timeout_seconds(timeout_seconds) {
  if (!mpi_is_running()) {
    throw Error(
        text(what, ": MPI is not running; create contexts between MPI_Init and MPI_Finalize"));
  }
  if (parent == MPI_COMM_NULL)
    throw InvalidArgument(text(what, ": the communicator is MPI_COMM_NULL"));
  int is_inter = 0;
  check_mpi(MPI_Comm_test_inter(parent, &is_inter), what);
  if (is_inter != 0) {
    throw InvalidArgument(text(what, ": got an intercommunicator; use MPI_Intercomm_merge first"));
  }
  MPI_Comm_rank(parent, &m_rank);
  // MPI_Comm_dup cannot time out, so first make sure that every rank is here.
  complete(what, nullptr, [&](MPI_Request* request) { return MPI_Ibarrier(parent, request); });
  MPI_Comm copy = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(parent, &copy), what);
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

std::unique_ptr<Communicator> Communicator::split_by_node(std::string_view what) {
  MPI_Comm comm = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(m_comm, MPI_COMM_TYPE_SHARED, m_rank, MPI_INFO_NULL, &comm), what);
  return adopted(comm);
}

std::unique_ptr<Communicator> Communicator::adopted(MPI_Comm comm) const {
  std::unique_ptr<Communicator> part(new Communicator(m_timeout_seconds));
  part->adopt(comm);
  return part;
}

std::unique_ptr<Communicator> Communicator::split(int color, int key, std::string_view what) {
  MPI_Comm comm = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split(m_comm, color, key, &comm), what);
  return adopted(comm);
}

void Communicator::require_usable(std::string_view what) const {
  if (m_abandoned)
    throw Error(text(what, ": an earlier call on this context timed out; create a new context"));
}

MPI_Status Communicator::await(MPI_Request& request, std::string_view what,
                               const std::shared_ptr<const void>& buffers, int other) {
  const std::uint64_t began = steady_nanoseconds();
  // MPI moves a long message only while it is polled, so this yields seldom and sleeps late.
  constexpr std::uint64_t busy_rounds = 32;
  constexpr double seconds_awake = 2;
  bool late = false;
  for (std::uint64_t round = 1;; ++round) {
    int done = 0;
    MPI_Status status{};
    check_mpi(MPI_Test(&request, &done, &status), what);
    if (done != 0) return status;
    if (late) break;
    if (round % busy_rounds != 0) continue;
    const double waited = 1e-9 * static_cast<double>(steady_nanoseconds() - began);
    idle(waited < seconds_awake ? 1 : round + 1);
    late = m_timeout_seconds > 0 && waited > m_timeout_seconds;
  }
  m_abandoned = true;
  never_free(buffers);
  throw Timeout(
      text(what, ": rank ", m_rank, " waited ", m_timeout_seconds, " s for ",
           other < 0 ? "the other ranks" : text("rank ", other),
           ". Every rank must make this call; raise IRIDA_TIMEOUT if they are only slow"));
}

std::span<std::uint64_t> Communicator::take_words(std::size_t count, std::string_view what) {
  require_usable(what);
  m_words->resize(count);
  return *m_words;
}

void Communicator::all_to_all(std::span<std::int64_t> receive, std::span<const std::int64_t> send,
                              std::string_view what) {
  const std::span words = take_words(2 * send.size(), what);
  const std::span heard = words.subspan(send.size());
  const int each = static_cast<int>(send.size()) / m_size;
  std::ranges::copy(send, words.begin());
  complete(what, m_words, [&](MPI_Request* request) {
    return MPI_Ialltoall(words.data(), each, MPI_UINT64_T, heard.data(), each, MPI_UINT64_T, m_comm,
                         request);
  });
  std::ranges::copy(heard, receive.begin());
}

Communicator::Lists Communicator::all_to_all(const Lists& lists, std::string_view what) {
  struct Side {
    std::vector<std::int64_t> words, lengths;
    std::vector<int> counts, starts;
  };
  const auto sides = std::make_shared<std::array<Side, 2>>();
  Side& out = sides->front();
  Side& in = sides->back();
  for (const std::vector<std::int64_t>& list : lists) out.lengths.push_back(std::ssize(list));
  in.lengths.resize(lists.size());
  all_to_all(in.lengths, out.lengths, what);
  fail_together(what, [&] {
    for (Side& side : *sides) {
      std::int64_t total = 0;
      for (const std::int64_t length : side.lengths) {
        side.starts.push_back(static_cast<int>(total));
        side.counts.push_back(static_cast<int>(length));
        total += length;
      }
      if (total > std::numeric_limits<int>::max())
        throw InvalidArgument(
            text("its lists have ", total, " entries, and the limit is 2^31 - 1"));
      side.words.resize(static_cast<std::size_t>(total) + 1);  // MPI may refuse a null buffer
    }
  });
  for (std::size_t r = 0; r < lists.size(); ++r)
    std::ranges::copy(lists[r], out.words.begin() + out.starts[r]);
  complete(what, sides, [&](MPI_Request* request) {
    return MPI_Ialltoallv(out.words.data(), out.counts.data(), out.starts.data(), MPI_INT64_T,
                          in.words.data(), in.counts.data(), in.starts.data(), MPI_INT64_T, m_comm,
                          request);
  });
  Lists received;
  for (std::size_t r = 0; r < lists.size(); ++r)
    received.emplace_back(in.words.begin() + in.starts[r],
                          in.words.begin() + in.starts[r] + in.counts[r]);
  return received;
}

void Communicator::all_reduce(std::span<std::uint64_t> values, MPI_Op op, std::string_view what) {
  const std::span words = take_words(values.size(), what);
  std::ranges::copy(values, words.begin());
  complete(what, m_words, [&](MPI_Request* request) {
    return MPI_Iallreduce(MPI_IN_PLACE, words.data(), static_cast<int>(words.size()), MPI_UINT64_T,
                          op, m_comm, request);
  });
  std::ranges::copy(words, values.begin());
}

std::string Communicator::broadcast(const std::string& value, int root, std::string_view what) {
  std::uint64_t length = m_rank == root ? value.size() : 0;
  all_reduce({&length, 1}, MPI_MAX, what);
  const auto buffer = std::make_shared<std::string>(value);
  buffer->resize(length);
  complete(what, buffer, [&](MPI_Request* request) {
    return MPI_Ibcast(buffer->data(), static_cast<int>(length), MPI_CHAR, root, m_comm, request);
  });
  return *buffer;
}

std::vector<std::byte> Communicator::all_gather_bytes(std::span<const std::byte> value,
                                                      std::string_view what) {
  const auto buffer =
      std::make_shared<std::vector<std::byte>>(value.size() * static_cast<std::size_t>(m_size));
  std::ranges::copy(value, buffer->data() + value.size() * static_cast<std::size_t>(m_rank));
  complete(what, buffer, [&](MPI_Request* request) {
    return MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, buffer->data(), static_cast<int>(value.size()),
                          MPI_BYTE, m_comm, request);
  });
  return *buffer;
}

int Communicator::lowest_rank_with(bool condition, std::string_view what) {
  auto lowest = static_cast<std::uint64_t>(condition ? m_rank : m_size);
  all_reduce({&lowest, 1}, MPI_MIN, what);
  return static_cast<int>(lowest);
}

void Communicator::fail_together(std::string_view what, FunctionRef<void()> step) {
  const std::string mine = run_and_encode(step);
  const int culprit = lowest_rank_with(!mine.empty(), what);
  if (culprit == m_size) return;
  const std::string error = broadcast(mine, culprit, what);
  const std::string message = text(what, ": on rank ", culprit, ", ", error.substr(1));
  if (error[0] == 'A') throw InvalidArgument(message);
  if (error[0] == 'M') throw OutOfMemory(message);
  throw Error(message);
}

bool Communicator::all_gave(std::uint64_t hash, std::uint64_t& bits, std::string_view what) {
  const std::span both = take_words(6, what);
  const std::span words = both.first(3), heard = both.last(3);
  // A bit survives the AND in `hash` or in its complement only if all ranks have the same bit.
  std::ranges::copy(std::array{hash, ~hash, bits}, words.begin());
  // Each round doubles the number of ranks heard from. Unlike a collective of MPI's, it knows whom
  // it is waiting for.
  for (std::int64_t step = 1; step < m_size; step *= 2) {
    const auto from = static_cast<int>((m_rank + m_size - step) % m_size);
    const auto to = static_cast<int>((m_rank + step) % m_size);
    std::array<MPI_Request, 2> requests{};
    check_mpi(MPI_Irecv(heard.data(), 3, MPI_UINT64_T, from, 0, m_comm, &requests[0]), what);
    check_mpi(MPI_Isend(words.data(), 3, MPI_UINT64_T, to, 0, m_comm, &requests[1]), what);
    await(requests[0], what, m_words, from);
    await(requests[1], what, m_words, to);
    std::ranges::transform(words, heard, words.begin(), std::bit_and{});
  }
  bits = words[2];
  return words[0] == ~words[1];
}

void Communicator::throw_disagreement(std::uint64_t hash, const std::string& call,
                                      std::string_view what) {
  std::uint64_t first = m_rank == 0 ? hash : 0;
  all_reduce({&first, 1}, MPI_BOR, what);
  const int other = lowest_rank_with(hash != first, what);
  const std::string first_call = broadcast(call, 0, what);
  const std::string other_call = broadcast(call, other, what);
  throw Disagreement(text(what, ": rank 0 asked for ", first_call, ", but rank ", other,
                          " asked for ", other_call, ". All ranks must make the same call"));
}

}  // namespace Irida::Impl
