#include <support/Arena.hpp>

#include <impl/Irida_MatrixCopy.hpp>

TEST_CASE("non-temporal stores copy a tile at any alignment, and nothing beside it") {
  using Irida::Impl::Matrix;
  using Test::pick;
  Test::Random random(14);
  std::vector<std::byte> source = Test::noisy_values<std::byte>(4096, 0, 0);
  for (int round = 0; round < 1000; ++round) {
    const std::int64_t rows = pick(random, 8), columns = pick(random, 150);
    const auto place = [&](std::vector<std::byte>& memory) {
      return Matrix{memory.data() + pick(random, 64),
                    2,
                    2,
                    {rows, columns},
                    {2 * (columns + pick(random, 40)), 2}};
    };
    std::vector<std::byte> found = Test::noisy_values<std::byte>(4096, 1, round);
    std::vector<std::byte> expected = found;
    const Matrix from = place(source), to = place(found);
    for (std::int64_t row = 0; row < rows; ++row) {
      std::copy_n(from.data + row * from.stride[0], 2 * columns,
                  expected.begin() + (to.data - found.data()) + row * to.stride[0]);
    }
    copy_non_temporal(to, [](int) { return 0; }, 1, from);
    REQUIRE(found == expected);
  }
}
