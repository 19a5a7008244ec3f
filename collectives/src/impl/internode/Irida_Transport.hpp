#pragma once

#include <impl/mpi/Irida_Communicator.hpp>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace Irida::Impl {

/// Where a message goes to or comes from.
struct MpiAddress {
  MPI_Comm comm;
  int index;  ///< the rank in `comm`
  int rank;   ///< the same process in the context, for error messages
};

/// A batch of MPI operations in flight. All data between ranks that are not peers goes through one.
///
/// The operations are started one by one and waited for together, under the context's time-out.
/// `what` names the caller in errors. If sends or receives are left unfinished, the communicator
/// takes them over, and keeps `buffers`, which owns their memory, until they are done.
class Transport {
 public:
  /// MPI counts in an int, so a message of 2 GiB or more must be a multiple of this size.
  static constexpr std::int64_t unit_bytes = 64;

  /// It has room for a message to and from each of `partners` ranks, so that a call allocates
  /// nothing.
  Transport(Communicator& comm, int tag, std::size_t partners, std::shared_ptr<const void> buffers)
      : m_comm(comm), m_tag(tag), m_buffers(std::move(buffers)) {
    m_operations.reserve(2 * partners);
  }
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  ~Transport();

  void send(std::span<std::byte> data, MpiAddress to, const std::string& what);
  /// The message may be shorter than `room`.
  void receive(std::span<std::byte> room, MpiAddress from, const std::string& what);

  /// These two are collective over `comm`, and take less than 2 GiB from each rank.
  void broadcast(std::span<std::byte> data, int root, MPI_Comm comm, const std::string& what);
  void all_gather(std::byte* all, std::span<std::byte> mine, MPI_Comm comm,
                  const std::string& what);

  /// Waits for all operations.
  void wait(const std::string& what);

  /// Whether the two waits below would return at once, or throw because a rank has left.
  bool is_finished(const std::string& what) const;

  /// For a plan's messages, which concern only its neighbours. Waits for the receives, and reports
  /// each in the order in which they were started.
  void wait_for_neighbours(const std::string& what,
                           FunctionRef<void(std::int64_t bytes)> on_receive);
  /// And then for the sends. With `needs_receivers`, it gives up on a receiver that has left.
  void wait_for_own_messages(const std::string& what, bool needs_receivers = false);

 private:
  struct Operation {
    MPI_Request request;
    int rank;  ///< negative in a collective
    bool receives;
    MPI_Datatype type;
    int count;
  };

  Operation& add(std::span<std::byte> data, int rank, bool receives, const std::string& what);

  Communicator& m_comm;
  int m_tag;
  std::shared_ptr<const void> m_buffers;
  std::vector<Operation> m_operations;
  MPI_Datatype m_unit = MPI_DATATYPE_NULL;  ///< of unit_bytes; made for the first long message
};

}  // namespace Irida::Impl
