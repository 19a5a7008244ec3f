#pragma once

#include <impl/util/Irida_FunctionRef.hpp>

#include <mpi.h>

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

/// Keeps `buffers` alive until the process ends, since an abandoned operation may still use them.
void never_free(const std::shared_ptr<const void>& buffers);

/// A private MPI communicator whose operations throw Timeout instead of waiting for ever. MPI
/// cannot cancel an operation that has timed out, so the communicator is then abandoned, and every
/// later operation throws. `caller` names the user's call in error messages.
class Communicator {
 public:
  /// Collective over `parent`, which it duplicates. A time-out of 0 means none.
  Communicator(MPI_Comm parent, double timeout_seconds, std::string_view caller);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  int rank() const { return m_rank; }
  int size() const { return m_size; }
  MPI_Comm handle() const { return m_comm; }
  void set_timeout(double seconds) { m_timeout_seconds = seconds; }

  /// The `color` that selects the ranks which can share memory with this one.
  static constexpr int same_node = -1;
  /// The ranks with the same `color`, ordered by `key`. It has no time-out, so all ranks must be
  /// known to be making the call.
  std::unique_ptr<Communicator> split(int color, int key, std::string_view caller);

  /// Records that operations are left pending. No later one may start, and the handle is never
  /// freed, so that MPI cannot reuse it.
  void abandon() { m_abandoned = true; }
  bool is_abandoned() const { return m_abandoned; }
  /// Throws Error if the communicator has been abandoned.
  void require_usable(std::string_view caller) const;

  /// Waits for `request`. After a time-out, `buffers`, which owns the request's memory, is never
  /// freed, and the message blames rank `other`, or all other ranks if that is negative.
  MPI_Status await(MPI_Request& request, std::string_view caller,
                   const std::shared_ptr<const void>& buffers, int other = -1);

  /// In place. For MPI_MIN and MPI_MAX, values must be below 2^63: MPICH 4.0 compares them as
  /// signed.
  void all_reduce(std::span<std::uint64_t> values, MPI_Op op, std::string_view caller);
  /// The lowest rank on which `condition` holds, or size() if there is none.
  int lowest_rank_with(bool condition, std::string_view caller);
  std::string broadcast(const std::string& value, int root, std::string_view caller);

  using Lists = std::vector<std::vector<std::int64_t>>;
  /// Sends lists[r] to rank r, and returns the list that each rank sent here. A rank may send fewer
  /// than 2^31 entries in all, and receive as many.
  Lists all_to_all(const Lists& lists, std::string_view caller);
  /// Sends an equal part of `send` to each rank. It allocates only if it needs more room than any
  /// earlier call.
  void all_to_all(std::span<std::int64_t> receive, std::span<const std::int64_t> send,
                  std::string_view caller);

  template <class T>
  std::vector<T> all_gather(const T& value, std::string_view caller) {
    static_assert(std::is_trivially_copyable_v<T>);
    const auto values = std::make_shared<std::vector<T>>(static_cast<std::size_t>(m_size), value);
    complete(caller, values, [&](MPI_Request* request) {
      return MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, values->data(), sizeof(T), MPI_BYTE, m_comm,
                            request);
    });
    return *values;
  }

  /// Runs `step` on each rank. If it throws on any, all throw the error of the lowest such rank.
  void fail_together(std::string_view caller, FunctionRef<void()> step);

  /// Appends a description of this rank's call to a string.
  using DescribeCall = FunctionRef<void(std::string&)>;
  /// Throws Disagreement on all ranks unless they gave the same `hash`. The message describes the
  /// calls of two ranks that differ. Otherwise it returns the AND of all ranks' `bits`.
  std::uint64_t agree(std::uint64_t hash, std::string_view caller, DescribeCall describe,
                      std::uint64_t bits = 0);

 private:
  Communicator(MPI_Comm owned, double seconds) : m_timeout_seconds(seconds) { adopt(owned); }
  /// Takes ownership of `comm`.
  void adopt(MPI_Comm comm);
  /// Calls start(), which begins a non-blocking operation on `buffers`, and waits for that.
  void complete(std::string_view caller, const std::shared_ptr<const void>& buffers,
                FunctionRef<int(MPI_Request*)> start);
  /// Resizes m_scratch. Throws if an abandoned operation may still be using it.
  std::span<std::uint64_t> scratch(std::size_t count, std::string_view caller);
  /// Quotes the calls of rank 0 and of the lowest rank whose `hash` differs from rank 0's.
  [[noreturn]] void throw_disagreement(std::uint64_t hash, DescribeCall describe,
                                       std::string_view caller);

  MPI_Comm m_comm = MPI_COMM_NULL;
  int m_rank = 0;
  int m_size = 1;
  double m_timeout_seconds;
  bool m_abandoned = false;
  /// What MPI reads and writes in short operations, and may still use after a time-out.
  std::shared_ptr<std::vector<std::uint64_t>> m_scratch =
      std::make_shared<std::vector<std::uint64_t>>();
};

}  // namespace Irida::Impl
