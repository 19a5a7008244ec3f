#pragma once

#include <impl/util/Irida_FunctionRef.hpp>

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace Irida::Impl {

/// Throws Error unless `status` is MPI_SUCCESS.
void check_mpi(int status, std::string_view what);

/// For memory that an operation which was given up may still use.
void never_free(const std::shared_ptr<const void>& buffers);

/// A private MPI communicator whose operations are bounded by a time-out. `what` names the
/// caller in errors. After a time-out MPI still owns the operation, so every later one throws.
class Communicator {
 public:
  /// Collective over `parent`, which it duplicates.
  Communicator(MPI_Comm parent, double timeout_seconds, std::string_view what);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  int rank() const { return m_rank; }
  int size() const { return m_size; }
  MPI_Comm handle() const { return m_comm; }
  void set_timeout(double seconds) { m_timeout_seconds = seconds; }

  /// The ranks that can share memory with this one, in the same order.
  std::unique_ptr<Communicator> split_by_node(std::string_view what);

  /// The ranks with the same `color`, by `key`. All ranks must be known to be making this call.
  std::unique_ptr<Communicator> split(int color, int key, std::string_view what);

  /// Operations stay pending, so no later one may start, and MPI must never reuse the handle.
  void abandon() { m_abandoned = true; }
  bool is_abandoned() const { return m_abandoned; }

  /// Throws if an earlier operation has timed out.
  void require_usable(std::string_view what) const;

  /// Waits for `request`, which `other` is to complete, or all ranks if it is negative.
  MPI_Status await(MPI_Request& request, std::string_view what,
                   const std::shared_ptr<const void>& buffers, int other = -1);

  /// For MPI_MIN and MPI_MAX, values must be below 2^63: MPICH 4.0 compares them as signed.
  void all_reduce(std::span<std::uint64_t> values, MPI_Op op, std::string_view what);
  std::string broadcast(const std::string& value, int root, std::string_view what);

  /// Sends each rank its list, and returns the list from each. Either way they must hold fewer than
  /// 2^31 words together.
  using Lists = std::vector<std::vector<std::int64_t>>;
  Lists all_to_all(const Lists& lists, std::string_view what);
  /// The same for equal parts of `send`. It allocates only for more words than in any call before.
  void all_to_all(std::span<std::int64_t> receive, std::span<const std::int64_t> send,
                  std::string_view what);

  template <class T>
  std::vector<T> all_gather(const T& value, std::string_view what) {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> values(static_cast<std::size_t>(m_size));
    const std::vector<std::byte> bytes =
        all_gather_bytes(std::as_bytes(std::span(&value, 1)), what);
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  /// Runs `step` on each rank. If it throws on any, all throw the error of the lowest such rank.
  void fail_together(std::string_view what, FunctionRef<void()> step);

  /// Throws Disagreement on all ranks unless they gave the same `hash`. Its message has what
  /// describe(words) appends to a string on two of them. Leaves those `bits` set that all gave.
  template <class Describe>
  void agree(std::uint64_t hash, std::uint64_t& bits, std::string_view what,
             const Describe& describe) {
    if (all_gave(hash, bits, what)) return;
    std::string words;
    describe(words);
    throw_disagreement(hash, words, what);
  }

  template <class Describe>
  void agree(std::uint64_t hash, std::string_view what, const Describe& describe) {
    std::uint64_t bits = 0;
    agree(hash, bits, what, describe);
  }

 private:
  explicit Communicator(double timeout_seconds) : m_timeout_seconds(timeout_seconds) {}
  void adopt(MPI_Comm comm);
  std::unique_ptr<Communicator> adopted(MPI_Comm comm) const;
  std::vector<std::byte> all_gather_bytes(std::span<const std::byte> value, std::string_view what);
  /// Has start(MPI_Request*) begin a non-blocking operation, and waits for it. `buffers` owns the
  /// memory that the operation uses, and is never let go of if the operation is still pending.
  template <class Start>
  void complete(std::string_view what, const std::shared_ptr<const void>& buffers,
                const Start& start);
  /// Room in m_words, which no operation is using.
  std::span<std::uint64_t> take_words(std::size_t count, std::string_view what);
  bool all_gave(std::uint64_t hash, std::uint64_t& bits, std::string_view what);
  /// Quotes the calls of rank 0 and of the lowest rank whose `hash` differs from it.
  [[noreturn]] void throw_disagreement(std::uint64_t hash, const std::string& call,
                                       std::string_view what);
  /// The lowest rank on which `condition` holds, or size().
  int lowest_rank_with(bool condition, std::string_view what);

  MPI_Comm m_comm = MPI_COMM_NULL;
  int m_rank = 0;
  int m_size = 1;
  double m_timeout_seconds;
  bool m_abandoned = false;
  /// What MPI reads and writes in short operations, and may still use after a time-out.
  std::shared_ptr<std::vector<std::uint64_t>> m_words =
      std::make_shared<std::vector<std::uint64_t>>();
};

}  // namespace Irida::Impl
