#pragma once

// The first step of every collective through MPI, in which the ranks check that they are in the
// same call. A short call's data rides along, and the call then needs no other step.
//
// It is a dissemination: in round k a rank sends all that it knows to the rank 2^k ahead. So it
// takes ceil(log2(ranks)) rounds, of one message each. Unlike MPI_Iallreduce, it can name the rank
// that it is waiting for, and notice that it has left.
//
// A rank always has room for the longest message that any call sends, so ranks in different calls
// stay in step. They then tell each other their calls in words, in a second dissemination.

#include <impl/mpi/Irida_Progress.hpp>
#include <impl/mpi/Irida_Watch.hpp>
#include <impl/util/Irida_FunctionRef.hpp>

#include <mpi.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace Irida::Impl {

class Communicator;

/// What the ranks can combine while they check that they agree.
struct Ballot {
  std::uint64_t bits = 0;                 ///< combined by AND
  std::array<std::uint64_t, 3> maxima{};  ///< each by taking the largest

  bool operator==(const Ballot&) const = default;
};

/// Data that rides with an agreement. `bytes`, `from` and `to` must follow from the call's hash.
struct Cargo {
  static constexpr int all_ranks = -1;

  const std::byte* mine = nullptr;  ///< in host memory; read only on a rank that contributes
  std::size_t bytes = 0;            ///< from each rank that does
  int from = all_ranks;
  int to = all_ranks;
};

/// Appends a description of this rank's call to a string.
using DescribeCall = FunctionRef<void(std::string&)>;

/// It throws Disagreement on all ranks unless they gave the same hash, or the error of the lowest
/// rank that has failed. The communicator is still usable then.
class Agreement final : public Task {
 public:
  explicit Agreement(Communicator& comm);
  ~Agreement() override;

  /// The most cargo that all of `ranks` ranks together can send.
  static std::size_t capacity(int ranks);
  static bool fits(const Cargo& cargo, int ranks);

  /// Takes the communicator's next place in its order of collectives. The cargo is read in the
  /// first advance(). What `caller` and `describe` refer to must last until the end.
  void prepare(std::uint64_t hash, std::string_view caller, DescribeCall describe,
               const Ballot& ballot = {}, const Cargo& cargo = {});
  /// The same for a rank that has failed. `describe` gives its encoded error.
  void prepare_failure(std::string_view caller, DescribeCall describe);

  State advance(bool is_awaited) override;

  // These are valid once it has finished.
  const Ballot& ballot() const { return m_votes.ballot; }
  /// That of each rank that contributes, in rank order. It is aligned for any element.
  std::byte* cargo() const;

  int tag() const { return m_tag; }

 private:
  /// A message opens with their hash, which is odd, if that says all. Otherwise it opens with a
  /// word of 0, and then has them in full. So a short call's message is little longer than its
  /// data.
  struct Votes {
    std::uint64_t hash, complement;  ///< these are combined by AND
    std::uint64_t failed_rank;       ///< and this by taking the lowest
    Ballot ballot;

    bool operator==(const Votes&) const = default;
  };
  struct Witness;
  enum class Stage { NotStarted, Voting, Explaining };

  std::byte* incoming() const;
  std::byte* outgoing() const;
  int rank_at(std::int64_t distance) const;
  Votes unanimous_votes(std::uint64_t hash) const;
  bool all_agree() const;

  /// Calls visit(offset, bytes) for the parts of cargo() that `sender` sends in this round.
  template <class Visit>
  void for_each_part_from(int sender, const Visit& visit) const;
  void start_round();
  bool test_round(bool is_awaited);
  void count_votes();
  void start_explaining();
  void hear_witnesses();
  [[noreturn]] void throw_verdict() const;
  void leave_requests();

  Communicator& m_comm;
  std::size_t m_message_bytes;
  /// The cargo, the incoming message and the outgoing one. MPI may use them after a time-out.
  std::shared_ptr<std::byte> m_memory;

  std::string_view m_caller;
  DescribeCall m_describe;
  Cargo m_cargo;
  std::uint64_t m_own_hash = 0;
  bool m_has_failed = false;
  int m_tag = 0;

  Stage m_stage = Stage::NotStarted;
  Votes m_votes{};
  std::int64_t m_distance = 1;  ///< to this round's partners
  MPI_Request m_receive = MPI_REQUEST_NULL;
  MPI_Request m_send = MPI_REQUEST_NULL;
  Watch m_watch;
};

}  // namespace Irida::Impl
