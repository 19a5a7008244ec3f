#pragma once

// What a rank checks by itself about a fused GEMM, and what all ranks must agree on.

#include <impl/Irida_GemmDispatch.hpp>

#include <cstdint>
#include <string>

namespace Irida::Impl {

/// As in "Irida::gemm_all_reduce" for Auto, and else "Irida::gemm_all_reduce::fused_sequential".
const std::string& gemm_label(Fusion fusion, Overlap overlap);

/// Throws InvalidArgument, with the reason, if an argument is bad on `ranks` ranks.
void check_arguments(const GemmRequest& request, int ranks, bool has_atomics, bool on_gpu);

/// A hash of everything that the ranks must pass alike.
std::uint64_t signature_of(const GemmRequest& request);

/// Appends the same in words, for another rank's error message.
void describe(std::string& description, const GemmRequest& request);

}  // namespace Irida::Impl
