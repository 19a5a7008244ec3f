#pragma once

// On a CPU, a short input of a collective with uneven blocks travels with the counts. If every
// rank's does, the call needs only that one handshake.

#include <impl/dense/Irida_Call.hpp>
#include <impl/dense/Irida_HostAllToAll.hpp>

#include <cstdint>

namespace Irida::Impl {

/// What a rank tells each other rank in the first round.
struct BlockOffer {
  std::int64_t rows;     ///< for that rank
  std::int64_t start;    ///< where they begin in this rank's input, in elements
  std::int64_t longest;  ///< the most rows that this rank sends to any rank
  std::int64_t room;     ///< the rows of its output, or INT64_MAX if it needs none
};

/// Collective among peers: the first round, which is offers.run() with the first `elements` of the
/// input if they are few. Returns a table of where each rank's lie, or null unless all ranks have
/// sent theirs. It holds until the context's next handshake.
const RankBuffers* exchange_offers(Call& call, HostRecords<BlockOffer>& offers,
                                   std::int64_t elements);

/// Whether every rank's output has room for its blocks, which all ranks can then see from each
/// other's offers. False also if reading those would take longer than another round.
bool carried_blocks_fit(const HostRecords<BlockOffer>& offers, const RankBuffers* inputs);

/// Copies the blocks that `offers` has received from `inputs` to the output, which must have room.
/// `row` is the number of elements in a row.
void unpack_carried_blocks(const Call& call, const HostRecords<BlockOffer>& offers,
                           const RankBuffers* inputs, std::int64_t row);

}  // namespace Irida::Impl
