// The copies of a halo's cells in the CPU's form and in the GPU's, whose threads take turns on the
// host.

#include <support/Arena.hpp>

#include <algorithm>
#include <numeric>

namespace GpuLoops {

using namespace Test;
using namespace Irida::Impl;

TEST_CASE("interleaved workers copy the cells that a core does") {
  Random random(5);
  for (int round = 0; round < 1000; ++round) {
    CAPTURE(round);
    const int size = 1 + pick(random, 24);
    const std::int64_t pitch = size + pick(random, 2) * size;
    const bool listed = pick(random, 3) == 0;
    const int planes = listed ? 1 : 1 + pick(random, 4);
    const int rows = listed ? 1 : 1 + pick(random, 5);
    const int length = 1 + pick(random, round % 2 == 0 ? 3 : 40);
    const int cells = planes * rows * length;

    // A source's list may repeat a cell, and a target's may not.
    std::vector<std::int64_t> from_list(static_cast<std::size_t>(length));
    for (std::int64_t& index : from_list) index = pick(random, length);
    std::vector<std::int64_t> to_list(from_list.size());
    std::iota(to_list.begin(), to_list.end(), 0);
    std::ranges::shuffle(to_list, random);
    const bool to_listed = listed && pick(random, 2) == 0;
    const bool from_listed = listed && (!to_listed || pick(random, 2) == 0);

    // Each row of the source is followed by one cell of padding.
    const std::int64_t row_pitch = (length + 1) * pitch;
    std::vector<std::byte> source = noisy_values<std::byte>(planes * rows * row_pitch, 0, round);
    std::vector<std::byte> expected = noisy_values<std::byte>(cells * size, 1, round);
    std::vector<std::byte> by_core = expected;
    std::vector<std::byte> by_workers = expected;
    for (int cell = 0; cell < cells; ++cell) {
      const std::int64_t k = from_listed ? from_list[cell] : cell % length;
      std::copy_n(&source[cell / length * row_pitch + k * pitch], size,
                  &expected[(to_listed ? to_list[cell] : cell) * size]);
    }

    const CellLayout from{source.data(),
                          {rows * row_pitch, row_pitch, pitch},
                          from_listed ? from_list.data() : nullptr};
    CellLayout to{by_core.data(),
                  {rows * length * size, length * size, size},
                  to_listed ? to_list.data() : nullptr};
    copy_cells(Workers<false>{0, 1}, {to, from, {planes, rows, length}, size});
    REQUIRE((by_core == expected));
    to.data = by_workers.data();
    const int workers = 1 + pick(random, 70);
    for (int index = 0; index < workers; ++index) {
      const BoxCopy copy{to, from, {planes, rows, length}, size, round % 3 == 0};
      round % 5 == 0 ? copy_cells<8>(Workers<true>{index, workers}, copy)
                     : copy_cells(Workers<true>{index, workers}, copy);
    }
    REQUIRE((by_workers == by_core));
  }
}

}  // namespace GpuLoops
