#pragma once

// A short collective among ranks that are not all peers. Its data rides with the ranks' Agreement,
// which leaves every input on each rank's host. Each then makes its own output from those.

#include <impl/dense/Irida_Call.hpp>
#include <impl/internode/Irida_Network.hpp>

namespace Irida::Impl {

/// Makes this rank's packed output from the cargo.
struct Delivery {
  Delivery(Call& call, std::byte* packed_output, std::byte* scratch_memory);

  void operator()(std::byte* cargo, FunctionRef<void(const GroupRows&)> combine) const;

  CollectiveTraits traits;
  const Groups* groups;
  int rank;
  std::int64_t count;  ///< of elements in a block
  std::int64_t block_bytes;
  std::byte* output;   ///< null if this rank has none
  std::byte* scratch;  ///< as large as the cargo
};

/// The call's cargo, without its address.
Cargo cargo_of(Call& call);

/// The same on all ranks that are in the same call.
bool is_short_call(Call& call, const CombinerRef& combiner);
void run_short_call(Call& call, const CombinerRef& combiner);

}  // namespace Irida::Impl
