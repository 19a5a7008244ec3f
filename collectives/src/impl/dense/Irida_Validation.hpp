#pragma once

// Host-level calls, and what is wrong with them, in words.

#include <impl/dense/Irida_Dispatch.hpp>

#include <string>

namespace Irida::Impl {

/// Why the call is refused, and what to do about it.
std::string explain(const Verdict& verdict, const CallRequest& request, const CallNames& names,
                    int size);
/// Two of those reasons, which the fused GEMMs give too.
std::string lacks_algorithm(Algorithm algorithm);
std::string lacks_atomics(Algorithm algorithm);

/// Appends the call for another rank to quote, as in "all_reduce of (4096) float with Irida::Sum".
void describe(std::string& description, const CallRequest& request, const CallNames& names,
              int rank);

/// As in ` ("x" into "y")`, or nothing without labels.
std::string describe_labels(const CallNames& names);

}  // namespace Irida::Impl
