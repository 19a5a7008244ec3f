#pragma once

// Facts about an Instinct GPU that HIP does not report. No vendor call is made here.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <string_view>

namespace Irida::Impl {

/// The number of XCDs (compute dies) in a device. A gfx942 XCD has 38 compute units and a gfx950
/// XCD 32, in every partition mode; the cut-down MI308X has 20.
constexpr int instinct_xcds(std::string_view architecture, int compute_units) {
  const auto xcds_of = [&](int units) {
    return compute_units % units == 0 ? compute_units / units : 1;
  };
  if (architecture.starts_with("gfx942"))
    return compute_units % 38 == 0 ? xcds_of(38) : xcds_of(20);
  return architecture.starts_with("gfx950") ? xcds_of(32) : 1;
}

/// The rate of wall_clock64(). HIP reports 0 if its query fails, and then this returns the rate
/// that the architecture is known to have.
constexpr std::uint64_t instinct_clock_khz(std::string_view architecture, int reported_khz) {
  if (reported_khz > 0) return static_cast<std::uint64_t>(reported_khz);
  return architecture.starts_with("gfx90") ? 25'000 : 100'000;
}

struct PciAddress {
  std::uint64_t domain;
  std::uint64_t bus;
  std::uint64_t device;
};

/// The driver's name for the group of GPUs that xGMI joins to this one, or 0 if there is none. Each
/// rank can read its own GPU's, even where the launcher hides all others from it.
inline std::uint64_t xgmi_hive(const PciAddress& gpu, const std::filesystem::path& topology =
                                                          "/sys/class/kfd/kfd/topology/nodes") {
  for (int node = 0;; ++node) {
    const std::filesystem::path folder = topology / std::to_string(node);
    if (std::error_code unreadable; !std::filesystem::exists(folder, unreadable)) return 0;
    std::ifstream file(folder / "properties");
    std::map<std::string, std::uint64_t> properties;
    for (std::string name; file >> name;) file >> properties[name];
    // A location holds the PCI bus, 5 bits of device, and 3 bits that number the GPU's partitions.
    // A node without SIMD units is a CPU.
    if (properties["simd_count"] > 0 && properties["domain"] == gpu.domain &&
        properties["location_id"] >> 3 == (gpu.bus << 5 | gpu.device)) {
      return properties["hive_id"];
    }
  }
}

}  // namespace Irida::Impl
