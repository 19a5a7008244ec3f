#pragma once

#include <impl/mpi/Irida_Connection.hpp>
#include <impl/util/Irida_FunctionRef.hpp>

#include <mpi.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace Irida::Impl {

/// The `caller` of all that happens while a context is being created.
inline constexpr const char* context_constructor = "Irida::Context";

/// Throws Error unless `status` is MPI_SUCCESS.
void check_mpi(int status, std::string_view caller);

/// What a request waits for.
struct Awaited {
  int rank = -1;                     ///< the other end; negative in a collective
  bool is_partners_message = false;  ///< it receives from a partner, on the communicator itself
  bool needs_all_ranks = true;       ///< the operation cannot succeed once any rank has given up
  bool needs_receiver = false;       ///< it is a send that cannot end once `rank` has left
};

/// What the ranks can combine while they check that they agree.
struct Ballot {
  std::uint64_t bits = 0;                 ///< combined by AND
  std::array<std::uint64_t, 3> maxima{};  ///< each by taking the largest
};

/// Words that this rank and `rank` send each other. Each must know how many the other sends.
struct Letter {
  int rank;
  std::vector<std::int64_t> outgoing = {};
  std::vector<std::int64_t> incoming = {};
  std::array<MPI_Request, 2> requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
};

/// A private MPI communicator whose operations throw Timeout instead of waiting for ever. MPI
/// cannot cancel an operation that has timed out, so the communicator is then abandoned, and every
/// later operation throws. The same happens if a rank that is needed has left or given up. `caller`
/// names the user's call in error messages.
class Communicator {
 public:
  /// Collective over `parent`, which it duplicates. A time-out of 0 means none.
  Communicator(MPI_Comm parent, double timeout_seconds, std::string_view caller);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  int rank() const { return m_rank; }
  int size() const { return m_size; }
  MPI_Comm handle() const { return m_connection->handle(); }
  /// A second duplicate of the parent, with its error handler. One that was split has none.
  MPI_Comm handle_for_user() const { return m_connection->for_user; }
  Connection& connection() const { return *m_connection; }
  void set_timeout(double seconds) { m_connection->timeout_seconds = seconds; }

  /// The `color` that selects the ranks which can share memory with this one.
  static constexpr int same_node = -1;
  /// Collective. The ranks with the same `color`, ordered by `key`. The result must not be used
  /// after this communicator is destroyed.
  std::unique_ptr<Communicator> split(int color, int key, std::string_view caller);

  /// Gives up because of the encoded error `cause`, and tells the ranks that may be waiting for
  /// this one. No later operation may start.
  void abandon(const std::string& cause);
  bool is_abandoned() const { return m_connection->has_said_farewell(); }
  /// The encoded error that abandon() was given; empty if there is none.
  const std::string& cause() const { return m_cause; }
  /// Throws Error if the communicator has been abandoned.
  void require_usable(std::string_view caller) const;

  /// Waits for `request`. If this throws, the caller must see to a request that is still pending.
  MPI_Status await(MPI_Request& request, std::string_view caller, Awaited awaited = {});

  /// In place. For MPI_MIN and MPI_MAX, values must be below 2^63: MPICH 4.0 compares them as
  /// signed.
  void all_reduce(std::span<std::uint64_t> values, MPI_Op op, std::string_view caller);
  /// The lowest rank on which `condition` holds, or size() if there is none.
  int lowest_rank_with(bool condition, std::string_view caller);
  bool is_same_on_all_ranks(std::uint64_t value, std::string_view caller);

  std::string broadcast(const std::string& value, int root, std::string_view caller);

  using Lists = std::vector<std::vector<std::int64_t>>;
  /// Sends lists[r] to rank r, and returns the list that each rank sent here. A rank may send fewer
  /// than 2^31 entries in all, and receive as many. Call it inside fail_together().
  Lists all_to_all(const Lists& lists, std::string_view caller);
  /// Sends an equal part of `send` to each rank. It allocates only if it needs more room than any
  /// earlier call.
  void all_to_all(std::span<std::int64_t> receive, std::span<const std::int64_t> send,
                  std::string_view caller);

  /// Returns every rank's bytes, of which all have as many, or only those of `root` if that is not
  /// negative. The result is valid until the next operation.
  const std::byte* share_bytes(std::span<const std::byte> mine, int root, std::string_view caller);

  template <class T>
  std::vector<T> all_gather(const T& value, std::string_view caller) {
    static_assert(std::is_trivially_copyable_v<T>);
    const auto values = std::make_shared<std::vector<T>>(static_cast<std::size_t>(m_size), value);
    complete(caller, values, [&](MPI_Request* request) {
      return MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, values->data(), sizeof(T), MPI_BYTE,
                            handle(), request);
    });
    return *values;
  }

  /// Runs `step` on each rank. If it throws on any, all throw the error of the lowest such rank.
  ///
  /// The step may use this communicator and those split from it, and may throw at any point. For
  /// that, each of their operations first checks whether a rank has failed, and a rank that has
  /// failed joins the others' next check.
  void fail_together(std::string_view caller, FunctionRef<void()> step);

  /// Appends a description of this rank's call to a string.
  using DescribeCall = FunctionRef<void(std::string&)>;
  /// Throws Disagreement on all ranks unless they gave the same `hash`. The message describes the
  /// calls of two ranks that differ. Otherwise it returns the AND of all ranks' `bits`.
  std::uint64_t agree(std::uint64_t hash, std::string_view caller, DescribeCall describe,
                      std::uint64_t bits = 0) {
    return agree(hash, caller, describe, Ballot{.bits = bits}).bits;
  }
  Ballot agree(std::uint64_t hash, std::string_view caller, DescribeCall describe,
               const Ballot& ballot);

  /// agree() and then all_to_all(), in two rounds where the two calls would take three.
  Ballot agree_then_all_to_all(std::uint64_t hash, std::string_view caller, DescribeCall describe,
                               const Ballot& ballot, std::span<std::int64_t> receive,
                               std::span<const std::int64_t> send);

  /// Sends and receives the letters, each of fewer than 2^31 words. It involves only their ranks,
  /// so it does not check whether a rank has failed. Inside fail_together(), nothing may throw
  /// between the last check and this.
  void exchange(const std::shared_ptr<std::vector<Letter>>& letters, std::string_view caller);

  /// How many operations over all ranks there have been.
  std::uint64_t collective_rounds() const { return m_collective_rounds; }

 private:
  /// What the ranks combine in agree(), and in each check of fail_together().
  struct Votes {
    std::uint64_t hash, complement;  ///< these are combined by AND
    std::uint64_t failed_rank;       ///< and this by taking the lowest
    Ballot ballot;
  };

  /// For split(), which goes on to open it.
  explicit Communicator(Communicator* parent);

  void open(MPI_Comm comm);

  /// Returns once all ranks of `comm` have called it, and all are sure to return. So a call without
  /// a time-out can follow.
  void meet(MPI_Comm comm, std::string_view caller);

  /// Combines all ranks' votes. Throws on all if one has failed; `own_error` is then this rank's
  /// encoded error, if any.
  Votes count_votes(Votes mine, std::string_view caller, const std::string& own_error = {});

  /// Inside fail_together(), throws if a rank has failed.
  void check_for_failures(std::string_view caller);

  /// Abandons the communicator, and throws the encoded `error`.
  [[noreturn]] void give_up(const std::string& error, std::string_view caller);
  /// The same because of the farewell from `rank`.
  [[noreturn]] void give_up_for(int rank, std::string_view caller);
  /// Calls start(), which begins a non-blocking operation on `buffers`, and waits for that.
  void complete(std::string_view caller, const std::shared_ptr<const void>& buffers,
                FunctionRef<int(MPI_Request*)> start);
  /// The same without a check for failures before it.
  void start_and_await(std::string_view caller, const std::shared_ptr<const void>& buffers,
                       FunctionRef<int(MPI_Request*)> start);
  /// all_to_all() without that check. m_scratch must have twice the size of `send`.
  void exchange_parts(std::span<std::int64_t> receive, std::span<const std::int64_t> send,
                      std::string_view caller);
  /// Resizes m_scratch. Throws if an abandoned operation may still be using it.
  std::span<std::uint64_t> scratch(std::size_t count, std::string_view caller);
  /// Quotes the calls of rank 0 and of the lowest rank whose `hash` differs from rank 0's.
  [[noreturn]] void throw_disagreement(std::uint64_t hash, DescribeCall describe,
                                       std::string_view caller);

  std::shared_ptr<Connection> m_connection;
  Communicator* m_parent = nullptr;  ///< the one that this was split from
  int m_rank = 0;
  int m_size = 1;
  int m_open_steps = 0;             ///< of fail_together(), which may be nested
  bool m_all_are_throwing = false;  ///< every rank knows of the error that is on its way
  std::uint64_t m_collective_rounds = 0;
  std::string m_cause;
  std::shared_ptr<std::array<Votes, 2>> m_votes = std::make_shared<std::array<Votes, 2>>();
  /// What MPI reads and writes in short operations, and may still use after a time-out.
  std::shared_ptr<std::vector<std::uint64_t>> m_scratch =
      std::make_shared<std::vector<std::uint64_t>>();
};

}  // namespace Irida::Impl
