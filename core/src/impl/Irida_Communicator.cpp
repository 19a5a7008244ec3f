#include <impl/Irida_Communicator.hpp>

#include <Host/Irida_Runtime.hpp>
#include <Irida_Error.hpp>
#include <impl/Irida_Text.hpp>

#include <algorithm>
#include <array>
#include <mutex>
#include <new>

namespace Irida::Impl {
namespace {

void check(int status, std::string_view what) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  int length = 0;
  MPI_Error_string(status, message.data(), &length);
  throw Error(text(what, ": MPI reports: ", message.data()));
}

void keep_for_ever(const std::shared_ptr<const void>& buffers) {
  static std::mutex mutex;
  static std::vector<std::shared_ptr<const void>> kept;
  const std::scoped_lock lock(mutex);
  kept.push_back(buffers);
}

/// An error travels as a letter for its type, then its message. No error gives no text.
std::string run_and_encode(const std::function<void()>& step) {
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

Communicator::Communicator(MPI_Comm parent, double timeout_seconds, std::string_view what)
    : m_timeout_seconds(timeout_seconds) {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  if (initialized == 0 || finalized != 0) {
    throw Error(
        text(what, ": MPI is not running; create contexts between MPI_Init and MPI_Finalize"));
  }
  if (parent == MPI_COMM_NULL)
    throw InvalidArgument(text(what, ": the communicator is MPI_COMM_NULL"));
  int is_inter = 0;
  check(MPI_Comm_test_inter(parent, &is_inter), what);
  if (is_inter != 0) {
    throw InvalidArgument(text(what, ": got an intercommunicator; use MPI_Intercomm_merge first"));
  }
  MPI_Comm_rank(parent, &m_rank);
  // MPI_Comm_dup cannot time out, so first make sure that every rank is here.
  complete(what, nullptr, [&](MPI_Request* request) { return MPI_Ibarrier(parent, request); });
  MPI_Comm copy = MPI_COMM_NULL;
  check(MPI_Comm_dup(parent, &copy), what);
  adopt(copy);
}

Communicator::~Communicator() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  // The standard calls this collective, but Open MPI and MPICH do not communicate in it.
  if (finalized == 0 && !m_abandoned && m_comm != MPI_COMM_NULL) MPI_Comm_free(&m_comm);
}

void Communicator::adopt(MPI_Comm comm) {
  m_comm = comm;
  MPI_Comm_set_errhandler(m_comm, MPI_ERRORS_RETURN);
  MPI_Comm_rank(m_comm, &m_rank);
  MPI_Comm_size(m_comm, &m_size);
}

std::unique_ptr<Communicator> Communicator::split_by_node(std::string_view what) {
  MPI_Comm comm = MPI_COMM_NULL;
  check(MPI_Comm_split_type(m_comm, MPI_COMM_TYPE_SHARED, m_rank, MPI_INFO_NULL, &comm), what);
  std::unique_ptr<Communicator> node(new Communicator(m_timeout_seconds));
  node->adopt(comm);
  return node;
}

void Communicator::complete(std::string_view what, const std::shared_ptr<const void>& buffers,
                            const std::function<int(MPI_Request*)>& start) {
  if (m_abandoned) {
    throw Error(text(what, ": an earlier call on this context timed out; create a new context"));
  }
  MPI_Request request = MPI_REQUEST_NULL;
  check(start(&request), what);
  const std::uint64_t began = steady_nanoseconds();
  constexpr std::uint64_t busy_rounds = 64;
  for (std::uint64_t round = 1;; ++round) {
    int done = 0;
    check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), what);
    if (done != 0) return;
    if (round < busy_rounds) continue;
    idle(round);
    const double waited = 1e-9 * static_cast<double>(steady_nanoseconds() - began);
    if (m_timeout_seconds > 0 && waited > m_timeout_seconds) {
      m_abandoned = true;
      keep_for_ever(buffers);
      throw Timeout(text(what, ": rank ", m_rank, " waited ", m_timeout_seconds,
                         " s for the other ranks. Every rank must make this call; raise "
                         "IRIDA_TIMEOUT if they are only slow"));
    }
  }
}

void Communicator::all_reduce(std::span<std::uint64_t> values, MPI_Op op, std::string_view what) {
  const auto buffer = std::make_shared<std::vector<std::uint64_t>>(values.begin(), values.end());
  complete(what, buffer, [&](MPI_Request* request) {
    return MPI_Iallreduce(MPI_IN_PLACE, buffer->data(), static_cast<int>(buffer->size()),
                          MPI_UINT64_T, op, m_comm, request);
  });
  std::ranges::copy(*buffer, values.begin());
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

void Communicator::fail_together(std::string_view what, const std::function<void()>& step) {
  const std::string mine = run_and_encode(step);
  const int culprit = lowest_rank_with(!mine.empty(), what);
  if (culprit == m_size) return;
  const std::string error = broadcast(mine, culprit, what);
  const std::string message = text(what, ": on rank ", culprit, ", ", error.substr(1));
  if (error[0] == 'A') throw InvalidArgument(message);
  if (error[0] == 'M') throw OutOfMemory(message);
  throw Error(message);
}

bool Communicator::agree(std::uint64_t hash, std::string_view what) {
  // A bit survives the AND in `hash` or in its complement only if all ranks have the same bit.
  std::array<std::uint64_t, 2> words{hash, ~hash};
  all_reduce(words, MPI_BAND, what);
  return words[0] == ~words[1];
}

std::string Communicator::describe_disagreement(std::uint64_t hash, const std::string& call,
                                                std::string_view what) {
  std::uint64_t first = m_rank == 0 ? hash : 0;
  all_reduce({&first, 1}, MPI_BOR, what);
  const int other = lowest_rank_with(hash != first, what);
  const std::string first_call = broadcast(call, 0, what);
  const std::string other_call = broadcast(call, other, what);
  return text(what, ": rank 0 asked for ", first_call, ", but rank ", other, " asked for ",
              other_call, ". All ranks must make the same call");
}

}  // namespace Irida::Impl
