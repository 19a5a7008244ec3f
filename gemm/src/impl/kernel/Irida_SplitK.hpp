#pragma once

// A product with few tiles would leave most teams idle, so K is split into slices. One kernel
// stores each slice's partial product in the accumulators' type, and a second adds those in the
// order of the slices. No atomics are involved, so the bits are the same every time.

#include <impl/kernel/Irida_GemmPlan.hpp>

namespace Irida::Impl {

/// Launches the second kernel. It scales and rounds the sums, and stores them where the main loop
/// would have: in C, or in the buffers of tiles that are yet to be sent.
void add_slices(const Instance& instance, int teams, const GemmPlan& plan);

}  // namespace Irida::Impl
