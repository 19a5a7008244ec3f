// What Irida works out about an Instinct GPU without asking HIP.

#include <HIP/Irida_Hardware.hpp>

#include <catch2/catch_test_macros.hpp>

#include <cstdlib>

namespace Instinct {

using namespace Irida::Impl;

TEST_CASE("the XCDs of an Instinct GPU follow from its compute units") {
  CHECK(instinct_xcds("gfx942:sramecc+:xnack-", 304) == 8);  // MI300X
  CHECK(instinct_xcds("gfx942", 228) == 6);                  // MI300A
  CHECK(instinct_xcds("gfx942", 38) == 1);                   // one partition
  CHECK(instinct_xcds("gfx950", 256) == 8);
  CHECK(instinct_xcds("gfx90a", 110) == 1);
}

TEST_CASE("a clock rate of zero gives way to the architecture's own") {
  CHECK(instinct_clock_khz("gfx90a:sramecc+:xnack-", 0) == 25'000);
  CHECK(instinct_clock_khz("gfx942", 0) == 100'000);
  CHECK(instinct_clock_khz("gfx950", 0) == 100'000);
  CHECK(instinct_clock_khz("gfx90a", 50'000) == 50'000);
}

TEST_CASE("a GPU's hive is found by its address, past nodes that cannot be read") {
  std::string folder = std::filesystem::temp_directory_path() / "irida-topology-XXXXXX";
  REQUIRE(mkdtemp(folder.data()) != nullptr);
  const std::filesystem::path topology = folder;
  const auto add_node = [&](const char* number, const char* properties) {
    std::filesystem::create_directory(topology / number);
    if (properties != nullptr) std::ofstream(topology / number / "properties") << properties;
  };
  add_node("0", "cpu_cores_count 64\nsimd_count 0\nlocation_id 0\ndomain 0\nhive_id 5\n");
  add_node("1", nullptr);  // as for a GPU that a control group hides
  add_node("2", "simd_count 440\nlocation_id 49408\ndomain 0\nhive_id 18446744073709551000\n");
  add_node("3", "simd_count 152\nlocation_id 49411\ndomain 2\nhive_id 77\n");
  add_node("4", "simd_count 416\nlocation_id 768\ndomain 0\nhive_id 0\n");

  CHECK(xgmi_hive({0, 0xC1, 0}, topology) == 18446744073709551000U);
  CHECK(xgmi_hive({2, 0xC1, 0}, topology) == 77);  // a partition
  CHECK(xgmi_hive({0, 0x03, 0}, topology) == 0);
  CHECK(xgmi_hive({0, 0, 0}, topology) == 0);
  std::filesystem::remove_all(topology);
  CHECK(xgmi_hive({0, 0xC1, 0}, topology) == 0);
}

}  // namespace Instinct
