#pragma once

// boxes/Irida_SingleCopy.hpp for the collectives with uneven blocks.

#include <impl/dense/Irida_Call.hpp>
#include <impl/dense/Irida_HostAllToAll.hpp>
#include <impl/dense/Irida_UnevenPlan.hpp>
#include <impl/os/Irida_ProcessMemory.hpp>

namespace Irida::Impl {

/// What the ranks tell each other before and after they copy.
struct SingleCopyRecords {
  /// What a rank tells another about the blocks between the two, in its own addresses.
  struct Places {
    Process process;
    std::byte* source;  ///< of the block for the other
    std::int64_t source_bytes;
    std::byte* target;     ///< of the block from the other
    std::int64_t is_able;  ///< to use the single copy
  };

  struct Result {
    std::int64_t has_worked;
  };

  explicit SingleCopyRecords(const ContextState& state) : places(state), results(state) {}

  HostRecords<Places> places;
  HostRecords<Result> results;
};

/// Collective among ranks that are all peers. Makes the whole call, if its blocks are long and all
/// ranks' views and settings suit the single copy. Otherwise, or if Linux refuses any rank, it
/// returns false on all ranks, with the inputs unchanged.
bool try_single_copy(const Call& call, const HostUnevenPlan& plan, SingleCopyRecords& records);

}  // namespace Irida::Impl
