// The copy engine against plain loops, in the CPU's form and in the GPU's. One host thread plays
// every worker in turn. Whole buffers are compared, so a store outside the target is seen too.

#include <support/Arena.hpp>

#include <impl/copy/Irida_StridedCopy.hpp>

#include <algorithm>

namespace CopyLoops {

using namespace Test;
using namespace Irida::Impl;
using Bytes = std::vector<std::byte>;
using Array = StridedArray<max_view_rank>;

/// Calls work(workers) for each of a random number of workers, in the GPU's form or in the CPU's.
template <class Work>
void play_workers(Random& random, bool interleaved, const Work& work) {
  const int count = 1 + pick(random, pick(random, 2) == 0 ? 3 : 70);
  for (int index = 0; index < count; ++index) {
    if (interleaved) {
      work(Workers<true>{index, count});
    } else {
      work(Workers<false>{index, count});
    }
  }
}

/// An array of up to three dimensions, without an address or strides. Half of the extents are
/// multiples of 4, so that rows often consist of whole 16-byte units.
Array random_shape(Random& random) {
  constexpr std::array sizes{1, 2, 3, 4, 8, 12, 16, 24, 32};
  Array shape{nullptr, sizes[pick(random, std::ssize(sizes))], 1 + pick(random, 3), {}, {}};
  for (int d = 0; d < shape.rank(); ++d)
    shape.extent[d] = pick(random, 2) == 0 ? 4 << pick(random, 2) : 1 + pick(random, 5);
  return shape;
}

/// Gives `array` strides in `order`, sometimes with gaps between elements or rows, and puts it at
/// some offset in the noise that it returns.
Bytes place(Random& random, Array& array, Order order, int seed) {
  const int granule = pick(random, 2) == 0 ? 16 : 1 << pick(random, 4);
  std::int64_t stride = array.element_bytes * (pick(random, 4) == 0 ? 2 : 1);
  for (int n = 0; n < array.rank(); ++n) {
    const int d = order == Order::FirstFastest ? n : array.rank() - 1 - n;
    array.stride[d] = stride;
    stride = stride * array.extent[d] + granule * pick(random, 2);
  }
  Bytes memory = noisy_values<std::byte>(stride + 64, 0, seed);
  array.data = memory.data() + granule * pick(random, 3);
  return memory;
}

std::byte* element(const Array& array, std::int64_t number, Order order) {
  std::byte* address = array.data;
  for (int n = 0; n < array.rank(); ++n) {
    const int d = order == Order::FirstFastest ? n : array.rank() - 1 - n;
    address += number % array.extent[d] * array.stride[d];
    number /= array.extent[d];
  }
  return address;
}

Order random_order(Random& random) {
  return pick(random, 2) == 0 ? Order::FirstFastest : Order::LastFastest;
}

TEST_CASE("the unit of a copy is the widest on offer that divides the alignment") {
  const auto size_of_unit = [](auto unit) { return sizeof(unit); };
  for (std::uintptr_t bits = 1; bits <= 64; ++bits) {
    const std::size_t lowest_bit = bits & (0 - bits);
    CHECK(with_widest_unit<16, 8, 4, 2, 1>(bits, size_of_unit) ==
          std::min<std::size_t>(lowest_bit, 16));
    CHECK(with_widest_unit<8, 1>(bits, size_of_unit) == (lowest_bit >= 8 ? 8U : 1U));
  }
}

TEST_CASE("contiguous copies reach every target, for any alignment and length") {
  Random random(21);
  constexpr int pitch = 1600;
  for (int round = 0; round < 1000; ++round) {
    CAPTURE(round);
    const int bytes = pick(random, pick(random, 2) == 0 ? 40 : 1500);
    const int from = pick(random, 17);
    const int granule = 1 << pick(random, 5);
    // The second target is the source itself.
    const std::array to{from + pitch + granule * pick(random, 4), from,
                        from + 2 * pitch + granule * pick(random, 4)};
    const int targets = pick(random, 4);
    Bytes found = noisy_values<std::byte>(3 * pitch, 0, round);
    Bytes expected = found;
    for (int t = 0; t < targets; ++t) std::copy_n(&found[from], bytes, &expected[to[t]]);
    play_workers(random, round % 2 == 0, [&](auto workers) {
      copy_to_each(workers, [&](int t) { return &found[to[t]]; }, targets, &found[from], bytes);
    });
    REQUIRE((found == expected));
  }
}

TEST_CASE("strided copies are exact for any layout, element size and alignment") {
  Random random(22);
  for (int round = 0; round < 2000; ++round) {
    CAPTURE(round);
    Array from = random_shape(random);
    Array to = from;
    const Bytes source = place(random, from, random_order(random), 2 * round);
    Bytes found = place(random, to, random_order(random), 2 * round + 1);
    Bytes expected = found;
    for (std::int64_t i = 0; i < from.size(); ++i) {
      std::copy_n(element(from, i, Order::LastFastest), from.element_bytes,
                  &expected[element(to, i, Order::LastFastest) - found.data()]);
    }
    play_workers(random, round % 2 == 0, [&](auto workers) { copy_strided(workers, to, from); });
    REQUIRE((found == expected));
  }
}

TEST_CASE("pieces that begin and end anywhere in a block are packed and unpacked exactly") {
  Random random(23);
  for (int round = 0; round < 2000; ++round) {
    CAPTURE(round);
    Array block = random_shape(random);
    Bytes memory = place(random, block, random_order(random), round);
    const Order order = random_order(random);
    const std::int64_t size = block.element_bytes;
    const int multiple = block.size() % 4 == 0 && pick(random, 2) == 0 ? 4 : 1;
    const int first = multiple * pick(random, block.size() / multiple);
    const Piece piece{block.data, first,
                      multiple * pick(random, (block.size() - first) / multiple + 1)};
    Bytes buffer = noisy_values<std::byte>(piece.length * size + 32, 1, round);
    const int start = pick(random, 2) == 0 ? 16 : pick(random, 16);
    const bool pack = pick(random, 2) == 0;

    Bytes expected_memory = memory;
    Bytes expected_buffer = buffer;
    for (std::int64_t i = 0; i < piece.length; ++i) {
      std::byte* in_block = &expected_memory[element(block, first + i, order) - memory.data()];
      std::byte* in_buffer = &expected_buffer[start + i * size];
      std::copy_n(pack ? in_block : in_buffer, size, pack ? in_buffer : in_block);
    }
    play_workers(random, round % 2 == 0, [&](auto workers) {
      copy_piece(workers, block, block.is_dense(order), order, piece, &buffer[start], pack);
    });
    REQUIRE((memory == expected_memory));
    REQUIRE((buffer == expected_buffer));
  }
}

}  // namespace CopyLoops
