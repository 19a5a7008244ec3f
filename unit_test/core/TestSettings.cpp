#include <Irida_Error.hpp>
#include <impl/Irida_Settings.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <cstdlib>

namespace Options {

using namespace Irida::Impl;

TEST_CASE("sizes are read in their usual spellings") {
  constexpr std::size_t gibibyte = std::size_t{1} << 30;
  CHECK(parse_bytes("x", "4096") == 4096);
  CHECK(parse_bytes("x", "12 B") == 12);
  CHECK(parse_bytes("x", "512M") == gibibyte / 2);
  CHECK(parse_bytes("x", "3k") == 3072);
  for (const char* spelling : {"2G", "2gb", "2GiB", "2Gi", " 2 G\r\n", "2048 MB", "2.0g"}) {
    CHECK(parse_bytes("x", spelling) == 2 * gibibyte);
  }
  CHECK(parse_bytes("x", "1.5 GiB") == gibibyte / 2 * 3);
  for (const char* bad :
       {"", "G", "-1", "1.5", "1,5G", "2 GG", "2X", "nan", "inf", "1e30", "0x10", "1 2"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_bytes("x", bad), Irida::InvalidArgument);
  }
}

TEST_CASE("counts and times are read, and nonsense is refused") {
  CHECK(parse_count("x", " 7 ") == 7);
  CHECK(parse_seconds("x", "0.25") == 0.25);
  CHECK(parse_seconds("x", "30 s") == 30);
  for (const char* bad : {"-1", "two", "1.5", "3k", "99999999999"}) {
    CHECK_THROWS_AS(parse_count("x", bad), Irida::InvalidArgument);
  }
  for (const char* bad : {"-1", "soon", "5m", "nan"})
    CHECK_THROWS_AS(parse_seconds("x", bad), Irida::InvalidArgument);
}

TEST_CASE("code wins over the environment, and the environment over the defaults") {
  unsetenv("IRIDA_HEAP_SIZE");
  CHECK(resolve({}).heap_bytes == std::size_t{1} << 30);
  setenv("IRIDA_HEAP_SIZE", "3M", 1);
  CHECK(resolve({}).heap_bytes == std::size_t{3} << 20);
  CHECK(resolve({.heap_bytes = 1 << 30}).heap_bytes == std::size_t{1} << 30);
  setenv("IRIDA_HEAP_SIZE", "lots", 1);
  CHECK_THROWS_AS(resolve({}), Irida::InvalidArgument);
  CHECK(resolve({.heap_bytes = 5}).heap_bytes == 5);
  unsetenv("IRIDA_HEAP_SIZE");

  CHECK_THROWS_AS(resolve({.heap_bytes = -1}), Irida::InvalidArgument);
  CHECK_THROWS_AS(resolve({.timeout_seconds = std::nan("")}), Irida::InvalidArgument);
  CHECK_THROWS_AS(resolve({.max_peers = -1}), Irida::InvalidArgument);
  CHECK_THROWS_AS(resolve({.ranks_per_gpu = -1}), Irida::InvalidArgument);
  CHECK_THROWS_AS(resolve({.workspace_bytes = 100}), Irida::InvalidArgument);
}

TEST_CASE("IRIDA_TRACE takes the words for off, which in code are names like any other") {
  for (const char* off : {"0", "off", " No", "FALSE"}) {
    setenv("IRIDA_TRACE", off, 1);
    CHECK(Irida::Impl::resolve({}).trace_file.empty());
  }
  CHECK(Irida::Impl::resolve({.trace_file = "off"}).trace_file == "off");
  unsetenv("IRIDA_TRACE");
}

TEST_CASE("a bad value in any environment variable is refused by its name") {
  for (const char* name :
       {"IRIDA_HEAP_SIZE", "IRIDA_TIMEOUT", "IRIDA_MAX_PEERS", "IRIDA_WORKSPACE_SIZE",
        "IRIDA_GPU_AWARE_MPI", "IRIDA_TRACE_SIZE", "IRIDA_RANKS_PER_GPU", "IRIDA_PEER_ATOMICS",
        "IRIDA_COARSE_GRAINED_HEAP", "IRIDA_USES_FLOAT_ATOMICS"}) {
    for (const char* bad : {"-1", "maybe", "1 2", "1e400"}) {
      setenv(name, bad, 1);
      CHECK_THROWS_WITH(resolve({}), Catch::Matchers::ContainsSubstring(name));
    }
    setenv(name, " ", 1);
    CHECK_NOTHROW(resolve({}));
    unsetenv(name);
  }
}

}  // namespace Options
