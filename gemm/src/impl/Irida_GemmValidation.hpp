#pragma once

// What a rank checks by itself about a fused GEMM, and what all ranks must agree on.

#include <impl/Irida_GemmDispatch.hpp>

#include <cstdint>
#include <string>

namespace Irida::Impl {

/// As in "Irida::gemm_all_reduce" for Auto, and else "Irida::gemm_all_reduce::fused_sequential".
const std::string& name_of(Fusion fusion, Overlap overlap);

/// Why the call is refused, or nothing.
std::string problem_with(const GemmRequest& request, int size, bool has_atomics);

std::uint64_t signature_of(const GemmRequest& request);

/// Appends the same in words, as another rank should hear of the call.
void describe(std::string& words, const GemmRequest& request);

}  // namespace Irida::Impl
