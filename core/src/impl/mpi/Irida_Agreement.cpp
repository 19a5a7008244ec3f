#include <impl/mpi/Irida_Agreement.hpp>

#include <Host/Irida_Tuning.hpp>
#include <Irida_Error.hpp>
#include <impl/heap/Irida_Buffer.hpp>
#include <impl/mpi/Irida_Communicator.hpp>
#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_EncodedError.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <cstring>

namespace Irida::Impl {

/// A rank's call or error in words. The second dissemination leaves two in place of the cargo: that
/// of the lowest rank, and that of the lowest whose hash differs from that one's.
struct Agreement::Witness {
  int rank;  ///< the number of ranks if there is no such witness
  std::uint64_t hash;
  std::array<char, 4000> words;
};

std::size_t Agreement::capacity(int ranks) {
  return std::max(mpi_cargo_bytes, mpi_cargo_bytes_per_rank * static_cast<std::size_t>(ranks));
}

bool Agreement::fits(const Cargo& cargo, int ranks) {
  return cargo.bytes <= capacity(ranks) / (cargo.from == Cargo::all_ranks ? ranks : 1);
}

Agreement::Agreement(Communicator& comm)
    : m_comm(comm),
      m_message_bytes(round_up<std::size_t>(2 * sizeof(Votes) + capacity(comm.size()), 256)),
      m_memory(Buffer::on_host(3 * m_message_bytes).owner) {
  static_assert(2 * sizeof(Witness) <= mpi_cargo_bytes);
}

Agreement::~Agreement() {
  leave_requests();
}

void Agreement::leave_requests() {
  m_comm.leave_pending(m_receive, true, m_memory);
  m_comm.leave_pending(m_send, false, m_memory);
}

std::byte* Agreement::cargo() const {
  return m_memory.get();
}
std::byte* Agreement::incoming() const {
  return cargo() + m_message_bytes;
}
std::byte* Agreement::outgoing() const {
  return incoming() + m_message_bytes;
}

int Agreement::rank_at(std::int64_t distance) const {
  const std::int64_t rank = m_comm.rank() + distance;
  if (rank < 0) return static_cast<int>(rank + m_comm.size());
  return static_cast<int>(rank < m_comm.size() ? rank : rank - m_comm.size());
}

bool Agreement::all_agree() const {
  // A bit survives in the hash or in its complement only if it is the same on all ranks.
  return std::cmp_equal(m_votes.failed_rank, m_comm.size()) && m_votes.hash == ~m_votes.complement;
}

Agreement::Votes Agreement::unanimous_votes(std::uint64_t hash) const {
  return {hash, ~hash, static_cast<std::uint64_t>(m_comm.size()), {}};
}

void Agreement::prepare(std::uint64_t hash, std::string_view caller, DescribeCall describe,
                        const Ballot& ballot, const Cargo& cargo) {
  m_comm.require_usable(caller);
  m_tag = m_comm.next_collective_tag();
  m_caller = caller;
  m_describe = describe;
  m_cargo = cargo;
  m_own_hash = hash;
  m_has_failed = false;
  m_votes = unanimous_votes(hash | 1);
  m_votes.ballot = ballot;
  m_stage = Stage::NotStarted;
}

void Agreement::prepare_failure(std::string_view caller, DescribeCall describe) {
  prepare(0, caller, describe);
  m_has_failed = true;
  m_votes.failed_rank = static_cast<std::uint64_t>(m_comm.rank());
}

// Before a round, a rank has the cargo of the m_distance ranks up to itself.
template <class Visit>
void Agreement::for_each_part_from(int sender, const Visit& visit) const {
  const std::int64_t size = m_comm.size();
  const bool is_last_round = 2 * m_distance >= size;
  const bool is_unwanted =
      is_last_round && m_cargo.to != Cargo::all_ranks && m_cargo.to != (sender + m_distance) % size;
  if (m_cargo.bytes == 0 || is_unwanted) return;

  const std::int64_t ranks = std::min(m_distance, size - m_distance);
  if (m_cargo.from != Cargo::all_ranks) {
    if ((sender + size - m_cargo.from) % size < ranks) visit(0, m_cargo.bytes);
    return;
  }
  const std::int64_t first = sender + 1 - ranks;
  const std::int64_t wrapped = std::max<std::int64_t>(-first, 0);
  if (wrapped > 0) visit((size - wrapped) * m_cargo.bytes, wrapped * m_cargo.bytes);
  visit((first + wrapped) * m_cargo.bytes, (ranks - wrapped) * m_cargo.bytes);
}

void Agreement::start_round() {
  std::byte* end = outgoing();
  if (m_stage == Stage::Explaining) {
    end = std::copy_n(cargo(), 2 * sizeof(Witness), end);
  } else {
    const bool is_plain = m_votes == unanimous_votes(m_votes.hash);
    const std::uint64_t opening = is_plain ? m_votes.hash : 0;
    end = std::ranges::copy(std::as_bytes(std::span(&opening, 1)), end).out;
    if (!is_plain) end = std::ranges::copy(std::as_bytes(std::span(&m_votes, 1)), end).out;
    for_each_part_from(m_comm.rank(), [&](std::size_t offset, std::size_t bytes) {
      end = std::copy_n(cargo() + offset, bytes, end);
    });
  }
  check_mpi(MPI_Isend(outgoing(), static_cast<int>(end - outgoing()), MPI_BYTE, rank_at(m_distance),
                      m_tag, m_comm.handle(), &m_send),
            m_caller);
  check_mpi(MPI_Irecv(incoming(), static_cast<int>(m_message_bytes), MPI_BYTE, rank_at(-m_distance),
                      m_tag, m_comm.handle(), &m_receive),
            m_caller);
}

bool Agreement::test_round(bool is_awaited) {
  const Awaited from{
      .rank = rank_at(-m_distance), .is_partners_message = true, .counts_time = is_awaited};
  return m_comm.test(m_receive, m_watch, m_caller, from) &&
         m_comm.test(m_send, m_watch, m_caller,
                     {.rank = rank_at(m_distance), .counts_time = is_awaited});
}

void Agreement::count_votes() {
  std::uint64_t opening = 0;
  std::memcpy(&opening, incoming(), sizeof(opening));
  const std::byte* next = incoming() + sizeof(opening);
  Votes theirs = unanimous_votes(opening);
  if (opening == 0) std::memcpy(&theirs, std::exchange(next, next + sizeof(Votes)), sizeof(Votes));
  m_votes.hash &= theirs.hash;
  m_votes.complement &= theirs.complement;
  m_votes.failed_rank = std::min(m_votes.failed_rank, theirs.failed_rank);
  m_votes.ballot.bits &= theirs.ballot.bits;
  for (std::size_t i = 0; i < theirs.ballot.maxima.size(); ++i)
    m_votes.ballot.maxima[i] = std::max(m_votes.ballot.maxima[i], theirs.ballot.maxima[i]);

  // If the sender is in another call, these bytes mean nothing, and will not be used.
  for_each_part_from(rank_at(-m_distance), [&](std::size_t offset, std::size_t bytes) {
    std::copy_n(next, bytes, cargo() + offset);
    next += bytes;
  });
}

void Agreement::start_explaining() {
  // If any rank has failed, only those that have are heard.
  const bool testifies = m_has_failed || std::cmp_equal(m_votes.failed_rank, m_comm.size());
  std::string words;
  if (testifies) m_describe(words);
  auto* known = new (cargo()) std::array<Witness, 2>{};
  for (Witness& witness : *known) witness.rank = m_comm.size();
  if (testifies) known->front() = {m_comm.rank(), m_own_hash, {}};
  words.copy(known->front().words.data(), known->front().words.size() - 1);
  m_stage = Stage::Explaining;
  m_distance = 1;
}

void Agreement::hear_witnesses() {
  auto* known = reinterpret_cast<Witness*>(cargo());
  for (const Witness& heard : std::span(reinterpret_cast<const Witness*>(incoming()), 2)) {
    if (heard.rank < known[0].rank) {
      if (heard.hash != known[0].hash) known[1] = known[0];
      known[0] = heard;
    } else if (heard.rank < known[1].rank && heard.hash != known[0].hash) {
      known[1] = heard;
    }
  }
}

void Agreement::throw_verdict() const {
  const auto* known = reinterpret_cast<const Witness*>(cargo());
  if (std::cmp_not_equal(m_votes.failed_rank, m_comm.size()))
    throw_encoded(text(m_caller, ": on rank ", known[0].rank, ", "), known[0].words.data());
  throw Disagreement(text(m_caller, ": rank 0 asked for ", known[0].words.data(), ", but rank ",
                          known[1].rank, " asked for ", known[1].words.data(),
                          ". All ranks must make the same call"));
}

Task::State Agreement::advance(bool is_awaited) {
  try {
    bool has_started_round = m_stage != Stage::NotStarted;
    if (!has_started_round) {
      m_comm.require_usable(m_caller);
      if (m_cargo.from == Cargo::all_ranks)
        std::copy_n(m_cargo.mine, m_cargo.bytes, cargo() + m_comm.rank() * m_cargo.bytes);
      if (m_cargo.from == m_comm.rank()) std::copy_n(m_cargo.mine, m_cargo.bytes, cargo());
      m_stage = Stage::Voting;
      m_distance = 1;
    }
    for (;;) {
      for (; m_distance < m_comm.size(); m_distance *= 2) {
        if (!std::exchange(has_started_round, false)) start_round();
        if (!test_round(is_awaited)) return State::Working;
        if (m_stage == Stage::Voting) {
          count_votes();
        } else {
          hear_witnesses();
        }
      }
      if (all_agree()) return State::Finished;
      if (m_stage == Stage::Explaining) break;
      start_explaining();
    }
  } catch (...) {
    m_comm.abandon(encode_error());
    leave_requests();
    throw;
  }
  throw_verdict();
}

}  // namespace Irida::Impl
