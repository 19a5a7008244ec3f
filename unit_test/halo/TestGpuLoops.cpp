// The GPU's form of the copying, with its threads taking turns on the host.

#include <support/Arena.hpp>

namespace GpuLoops {

using namespace Test;
using namespace Irida::Impl;

TEST_CASE("interleaved workers copy the cells that a core does") {
  Random random(5);
  for (int round = 0; round < 300; ++round) {
    const std::int64_t size = 1 + pick(random, 24), pitch = size + pick(random, 2) * size;
    const bool listed = pick(random, 3) == 0;
    const int rows = listed ? 1 : 1 + pick(random, 5), length = 1 + pick(random, 40);
    const int cells = (listed ? 1 : 1 + pick(random, 4)) * rows * length,
              first = pick(random, cells);
    std::vector<std::int64_t> list(static_cast<std::size_t>(length));
    for (std::int64_t& index : list) index = pick(random, length);

    std::vector<std::byte> from = noisy_values<std::byte>(cells * pitch, 0, round);
    std::vector<std::byte> by_core = noisy_values<std::byte>(cells * size, 1, round),
                           by_workers = by_core;
    CellCopy copy{{by_core.data(), {rows * length * size, length * size, size}, nullptr},
                  {from.data(),
                   {rows * length * pitch, length * pitch, pitch},
                   listed ? list.data() : nullptr},
                  static_cast<std::uint32_t>(rows),
                  static_cast<std::uint32_t>(length),
                  static_cast<std::uint32_t>(first),
                  static_cast<std::uint32_t>(first + 1 + pick(random, cells - first)),
                  static_cast<std::uint32_t>(size)};
    copy_cells(Workers<false>{0, 1}, copy);
    REQUIRE(by_core[first * size] == from[(listed ? list[first] : first) * pitch]);
    copy.to.data = by_workers.data();
    const int workers = 1 + pick(random, 70);
    for (int index = 0; index < workers; ++index) copy_cells(Workers<true>{index, workers}, copy);
    REQUIRE(by_workers == by_core);
  }
}

}  // namespace GpuLoops
