#pragma once

#include <impl/mpi/Irida_Agreement.hpp>
#include <impl/mpi/Irida_Connection.hpp>
#include <impl/mpi/Irida_Progress.hpp>
#include <impl/mpi/Irida_Watch.hpp>
#include <impl/util/Irida_FunctionRef.hpp>

#include <mpi.h>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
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
///
/// Only one thread may start operations. Tasks in the background may test and abandon from another.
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
  Progress& progress() { return m_progress; }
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
  std::string cause() const { return is_abandoned() ? m_cause : ""; }
  /// Whether agree() or fail_together() has thrown because of that.
  bool has_reported_failure() const { return m_has_reported_failure; }
  /// Throws Error if the communicator has been abandoned.
  void require_usable(std::string_view caller) const;

  /// Returns whether `request` has finished, and then its `status`. If this throws, the caller must
  /// see to a request that is still pending.
  bool test(MPI_Request& request, Watch& watch, std::string_view caller, const Awaited& awaited,
            MPI_Status* status = nullptr);
  /// Tests `request` until it has finished.
  MPI_Status await(MPI_Request& request, std::string_view caller, Awaited awaited = {});

  /// Hands `request` to Connection::leave_pending(), unless it is null or MPI has ended.
  void leave_pending(MPI_Request& request, bool receives, std::shared_ptr<const void> buffers);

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

  /// Throws Disagreement on all ranks unless they gave the same `hash`. The message describes the
  /// calls of two ranks that differ. Otherwise it returns the AND of all ranks' `bits`.
  std::uint64_t agree(std::uint64_t hash, std::string_view caller, DescribeCall describe,
                      std::uint64_t bits = 0) {
    return agree(hash, caller, describe, Ballot{.bits = bits}).bits;
  }
  Ballot agree(std::uint64_t hash, std::string_view caller, DescribeCall describe,
               const Ballot& ballot, const Cargo& cargo = {});
  /// The ranks' cargo in the last agree(). It is valid until the next operation.
  std::byte* cargo() const { return m_agreement->cargo(); }

  /// Counts an Agreement, and returns its tag. All ranks count them alike, so several can be under
  /// way at once.
  int next_collective_tag();
  /// How many have been counted.
  std::uint64_t agreements() const { return m_agreements; }
  /// If set, it is called with n before the tag of the n-th is used again, and must return only
  /// once that one has ended.
  std::function<void(std::uint64_t)> end_old_agreement;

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
  /// For split(), which goes on to open it.
  explicit Communicator(Communicator* parent);

  void open(MPI_Comm comm);

  /// Returns once all ranks of `comm` have called it, and all are sure to return. So a call without
  /// a time-out can follow.
  void meet(MPI_Comm comm, std::string_view caller);

  /// Calls prepare(), which prepares m_agreement, and runs that to its end.
  void run_agreement(FunctionRef<void()> prepare);

  /// Inside fail_together(), throws if a rank has failed.
  void check_for_failures(std::string_view caller);

  /// The part of test() that looks for a reason to give up.
  void look_around(MPI_Request& request, Watch& watch, const Awaited& awaited);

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

  std::shared_ptr<Connection> m_connection;
  Communicator* m_parent = nullptr;  ///< the one that this was split from
  int m_rank = 0;
  int m_size = 1;
  int m_open_steps = 0;             ///< of fail_together(), which may be nested
  bool m_all_are_throwing = false;  ///< every rank knows of the error that is on its way
  bool m_has_reported_failure = false;
  std::uint64_t m_collective_rounds = 0;
  std::uint64_t m_agreements = 0;
  std::mutex m_abandoning;
  std::string m_cause;  ///< never changes once is_abandoned()
  Progress m_progress;
  std::unique_ptr<Agreement> m_agreement;  ///< null in one that was split
  /// What MPI reads and writes in short operations, and may still use after a time-out.
  std::shared_ptr<std::vector<std::uint64_t>> m_scratch =
      std::make_shared<std::vector<std::uint64_t>>();
};

}  // namespace Irida::Impl
