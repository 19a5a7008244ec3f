#pragma once

// The end of an MPI communicator's life, which no rank may wait for.
//
// Each rank has *partners*: the ranks that it exchanges messages with directly. The relation is
// mutual. When a rank stops using the communicator, it sends each partner one *farewell*. A partner
// that is waiting for it thereby learns that it will not come. That partner gives up and sends its
// own farewells, so the news reaches every rank that depends on the first.
//
// MPI would deliver a message that arrives after MPI_Comm_free to a later communicator. So the
// handle is freed only once all partners' farewells, and hence all their messages, have arrived.
// That is checked whenever a connection is opened or closed, and at the latest in MPI_Finalize.

#include <mpi.h>

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace Irida::Impl {

/// Keeps `buffers` alive until the process ends, since MPI or a kernel may still use them.
void never_free(const std::shared_ptr<const void>& buffers);

/// Several threads may use one at once.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  /// For a communicator of `ranks` ranks that does not exist yet.
  explicit Connection(int ranks) : m_is_partner(static_cast<std::size_t>(ranks)) {}

  /// Takes ownership of `comm`.
  void open(MPI_Comm comm);
  /// Sends the farewells if that has not been done, and has the handle freed as soon as is safe.
  void close();

  MPI_Comm handle() const { return m_comm; }

  /// `rank` must do the same for this rank.
  void add_partner(int rank) noexcept;

  /// Only the first call has an effect. `cause` is an encoded error, or empty if nothing went
  /// wrong.
  void say_farewell(const std::string& cause);
  bool has_said_farewell() const { return m_has_said_farewell; }

  /// Takes in the farewells that have arrived, and returns the causes of all so far, by rank.
  std::map<int, std::string> farewells();

  /// Takes over a send or a receive that nobody will wait for, and frees `buffers` once it is done.
  void leave_pending(MPI_Request request, bool receives, std::shared_ptr<const void> buffers);

  /// Never frees the handle. This is for when a collective is left pending, which MPI cannot
  /// cancel.
  void keep_handle() { m_keeps_handle = true; }

  /// The longest that MPI_Finalize waits for the partners' farewells; 0 for no limit.
  std::atomic<double> timeout_seconds = 0;
  /// The user's own communicator of the same ranks, which is freed along with the handle.
  MPI_Comm for_user = MPI_COMM_NULL;

 private:
  struct Pending {
    MPI_Request request;
    bool may_cancel;
    std::shared_ptr<const void> buffers;
  };

  /// Tests pending operations in turn, until `patience` of them have been found unfinished.
  void test_pending(std::size_t patience);
  /// Returns whether the connection has ended.
  bool try_to_end();
  static int end_all_in_finalize(MPI_Comm, int, void*, void*);

  std::recursive_mutex m_mutex;
  MPI_Comm m_comm = MPI_COMM_NULL;
  std::atomic<bool> m_has_said_farewell = false;
  std::vector<bool> m_is_partner;
  std::size_t m_partners = 0;
  std::shared_ptr<const std::string> m_cause;  ///< of this rank's farewell, once that is sent
  std::map<int, std::string> m_farewells;
  std::deque<Pending> m_pending;
  std::atomic<bool> m_keeps_handle = false;
};

}  // namespace Irida::Impl
