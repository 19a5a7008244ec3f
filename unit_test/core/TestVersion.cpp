#include <Irida.hpp>

#include <catch2/catch_test_macros.hpp>

#include <string>

#if IRIDA_VERSION < 100
#error "the preprocessor must be able to compare IRIDA_VERSION, and 0.1.0 was the first release"
#endif

TEST_CASE("the version's number, string and parts agree") {
  CHECK(IRIDA_VERSION / 10000 == IRIDA_VERSION_MAJOR);
  CHECK(IRIDA_VERSION / 100 % 100 == IRIDA_VERSION_MINOR);
  CHECK(IRIDA_VERSION % 100 == IRIDA_VERSION_PATCH);
  CHECK(IRIDA_VERSION_STRING == std::to_string(IRIDA_VERSION_MAJOR) + "." +
                                    std::to_string(IRIDA_VERSION_MINOR) + "." +
                                    std::to_string(IRIDA_VERSION_PATCH));
}
