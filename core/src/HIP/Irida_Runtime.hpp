#pragma once

#include <impl/Irida_Platform.hpp>

#include <memory>
#include <string_view>

namespace Irida::Impl {

std::shared_ptr<GpuRuntime> make_hip_runtime(int device);

/// The number of dies (XCDs) in a device, which HIP 6 does not report. A gfx942 die has 38 compute
/// units and a gfx950 die 32, in every partition mode; the cut-down MI308X has 20.
constexpr int instinct_dies(std::string_view architecture, int compute_units) {
  const auto dies_of = [&](int units) {
    return compute_units % units == 0 ? compute_units / units : 1;
  };
  if (architecture.starts_with("gfx942"))
    return compute_units % 38 == 0 ? dies_of(38) : dies_of(20);
  return architecture.starts_with("gfx950") ? dies_of(32) : 1;
}

}  // namespace Irida::Impl
