// The GPU main loops' own source, on a CPU.

#include <support/Products.hpp>
#include <support/Workgroup.hpp>

#include <HIP/Irida_PipelinedLoop.hpp>
#include <impl/Irida_MatrixCopy.hpp>
#include <impl/mainloop/Irida_TiledLoop.hpp>

namespace EmulatedLoops {

using namespace Test;
using namespace Irida::Impl;

namespace {

/// The upper half of a float, since a host build of Kokkos has no such type.
struct Brain {
  std::uint16_t bits;

  Brain() = default;
  explicit Brain(float value)
      : bits(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16)) {}
  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

using BrainTypes = ElementTraits<Brain, float, Brain>;

/// The 16x16 MFMA instructions, with the register layouts that AMD's Matrix Instruction Calculator
/// gives for CDNA 2 and 3. With S values for each lane, A[i][k] is value k % S of lane
/// 16 * (k / S) + i, and B[k][j] likewise. D[i][j] is value i % 4 of lane 16 * (i / 4) + j, but for
/// fp64 value i / 4 of lane 16 * (i % 4) + j. gfx950 has twice the S for 16-bit types.
template <int Halves, bool WithBarriers = true>
struct EmulatedWave {
  template <class Types>
  using Accumulators = std::array<typename Types::Accumulator, 4>;
  template <class Types>
  static constexpr int operand_size = Types::is_mixed_precision ? Halves : 1;

  template <class Types, class Operand>
  static void mfma(const Operand& a, const Operand& b, Accumulators<Types>& sums) {
    using Sum = typename Types::Accumulator;
    constexpr bool is_fp64 = std::is_same_v<Sum, double>;
    constexpr int size = operand_size<Types>;
    // Two sets, since a lane may bring its next operands before the others have read these.
    static Sum registers[2][2][16][4 * size];
    static int count[512];
    const int lane = Workgroup::thread() % 64;
    auto& [of_a, of_b] = registers[++count[Workgroup::thread()] % 2];
    for (int v = 0; v < size; ++v) {
      of_a[lane % 16][lane / 16 * size + v] = static_cast<Sum>(a.at[v]);
      of_b[lane % 16][lane / 16 * size + v] = static_cast<Sum>(b.at[v]);
    }
    Workgroup::meet_wave();
    for (int i = 0; i < 16; ++i) {
      if ((is_fp64 ? i % 4 : i / 4) != lane / 16) continue;
      for (int k = 0; k < 4 * size; ++k)
        sums[static_cast<std::size_t>(is_fp64 ? i / 4 : i % 4)] += of_a[i][k] * of_b[lane % 16][k];
    }
  }

  static int uniform(int value) { return value; }
  static void barrier() {
    if (WithBarriers) Workgroup::barrier();
  }
  static void wait_for_lds() {}
  template <int>
  static void set_priority() {}
};

/// How many elements are wrong after a team has computed a whole tile and a ragged one in a row.
template <class Types, class Loop>
int wrong_elements(Order a_order, Order b_order, int depth) {
  using T = typename Types::Input;
  using Sum = typename Types::Accumulator;
  constexpr int rows = Loop::tile_rows + 21, columns = Loop::tile_columns + 43;
  Operands operands = make_operands({Fusion::AllGather}, {rows, columns, depth}, 0, small_integer);

  std::array<std::vector<Vec128>, 4> memory;
  for (std::vector<Vec128>& vectors : memory) vectors.resize(rows * columns);
  const auto bytes = [&](std::size_t which) {
    return reinterpret_cast<std::byte*>(memory[which].data());
  };
  const Matrix a = packed_matrix(bytes(0), sizeof(T), rows, depth, a_order, 16);
  const Matrix b = packed_matrix(bytes(1), sizeof(T), columns, depth, b_order, 16);
  const Matrix c = packed_matrix(bytes(2), sizeof(T), rows, columns, a_order);
  for (int k = 0; k < depth; ++k) {
    for (int i = 0; i < rows; ++i) element_at<T>(a, i, k) = T(static_cast<Sum>(operands.a(i, k)));
    for (int j = 0; j < columns; ++j)
      element_at<T>(b, j, k) = T(static_cast<Sum>(operands.b(k, j)));
  }
  std::memset(bytes(3), 0xFF, Loop::memory_bytes);

  const std::array tiles{Rectangle{0, 0, Loop::tile_rows, Loop::tile_columns},
                         Rectangle{Loop::tile_rows, Loop::tile_columns, 21, 43}};
  Workgroup::run(Loop::threads, [&] {
    for (const Rectangle& tile : tiles)
      Loop{bytes(3)}.multiply(EmulatedTeam{}, {a, b, -2}, tile.top, tile.left, part_of(c, tile));
  });

  int wrong = 0;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      const bool in_tile = (i < Loop::tile_rows) == (j < Loop::tile_columns);
      wrong +=
          static_cast<Sum>(element_at<T>(c, i, j)) == (in_tile ? -2 * operands.product(i, j) : 0)
              ? 0
              : 1;
    }
  }
  return wrong;
}

/// An odd and an even number of steps, neither of them whole.
template <class Types, class Loop>
void check_loop() {
  using T = typename Types::Input;
  int steps = 2;
  for (const Order a_order : {Order::LastFastest, Order::FirstFastest}) {
    for (const Order b_order : {Order::LastFastest, Order::FirstFastest}) {
      steps = 5 - steps;
      CAPTURE(sizeof(T), a_order, b_order);
      CHECK(wrong_elements<Types, Loop>(a_order, b_order,
                                        steps * 64 / static_cast<int>(sizeof(T)) - 3) == 0);
    }
  }
}

void require_one_rank() {
  if (world_size() > 1) SKIP("it needs no more than one rank");
}

}  // namespace

TEST_CASE("the AMD loop gives the product on an emulated workgroup") {
  require_one_rank();
  check_loop<TypesOf<Half>, PipelinedLoop<TypesOf<Half>, EmulatedWave<4>>>();
  check_loop<BrainTypes, PipelinedLoop<BrainTypes, EmulatedWave<8>>>();
  check_loop<TypesOf<float>, PipelinedLoop<TypesOf<float>, EmulatedWave<4>>>();
  check_loop<TypesOf<double>, PipelinedLoop<TypesOf<double>, EmulatedWave<4>>>();
  CHECK(wrong_elements<TypesOf<Half>, PipelinedLoop<TypesOf<Half>, EmulatedWave<4, false>>>(
            Order::LastFastest, Order::LastFastest, 96) > 0);
}

TEST_CASE("the portable GPU loop gives the product on an emulated workgroup") {
  require_one_rank();
  check_loop<TypesOf<Half>, TiledLoop<TypesOf<Half>>>();
  check_loop<TypesOf<float>, TiledLoop<TypesOf<float>>>();
  check_loop<TypesOf<double>, TiledLoop<TypesOf<double>>>();
}

TEST_CASE("interleaved workers copy matrices of any layout and alignment to several targets") {
  Random random(13);
  const std::vector<std::uint16_t> source = noisy_values<std::uint16_t>(4096, 0, 0);
  for (int round = 0; round < 2000; ++round) {
    const int unit = round % 2 == 0 ? 8 : 1, workers = 1 + pick(random, 70);
    const int rows = unit * (1 + pick(random, 24 / unit)),
              columns = unit * (1 + pick(random, 24 / unit));
    const auto place = [&](const std::uint16_t* data) {
      return packed_matrix(
          reinterpret_cast<std::byte*>(const_cast<std::uint16_t*>(data + unit * pick(random, 3))),
          2, rows, columns, pick(random, 2) == 0 ? Order::LastFastest : Order::FirstFastest,
          2 << pick(random, 6));
    };
    std::vector<std::uint16_t> found = noisy_values<std::uint16_t>(4096, 1, round);
    std::vector<std::uint16_t> expected = found;
    const Matrix from = place(source.data()), to = place(found.data());
    const auto distance = [](int target) { return 4096 * target; };
    for (int w = 0; w < workers; ++w) {
      if (round % 4 < 2) {
        copy_matrix<std::uint16_t>(Workers<true>{w, workers}, to, distance, 2, from);
        continue;
      }
      for (const int t : {0, 1}) {
        Matrix target = to;
        target.data += distance(t);
        copy_strided(Workers<true>{w, workers}, target, from);
      }
    }
    for (int n = 0; n < 2 * rows * columns; ++n) {
      const Rectangle one{n / 2 / columns, n / 2 % columns, 1, 1};
      const auto offset =
          part_of(to, one).data + distance(n % 2) - reinterpret_cast<std::byte*>(found.data());
      std::memcpy(&expected[static_cast<std::size_t>(offset / 2)], part_of(from, one).data, 2);
    }
    REQUIRE((found == expected));
  }
}

}  // namespace EmulatedLoops
