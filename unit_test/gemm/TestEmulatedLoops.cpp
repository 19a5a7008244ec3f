// The GPU main loops' own source, on a CPU.

#include <support/EmulatedWave.hpp>

#include <HIP/Irida_PipelinedLoop.hpp>
#include <impl/Irida_MatrixCopy.hpp>
#include <impl/mainloop/Irida_TiledLoop.hpp>

#include <sys/mman.h>

namespace EmulatedLoops {

using namespace Test;
using namespace Irida::Impl;
using Irida::fp8_e4m3;
using Irida::fp8_e5m2;

namespace {

/// A main loop with its types erased, so that the checks are compiled once.
struct AnyLoop {
  std::string name;
  bool is_pipelined;
  int threads;
  int tile_rows;
  int tile_columns;
  int thin_rows;
  std::size_t memory_bytes;
  bool needs_k_major;
  int input_bytes;
  int fp8_exponent_bits;  ///< 0 for other types
  std::vector<Precision> outputs;
  void (*encode)(double value, std::byte* to);
  void (*multiply)(std::byte* memory, const Product&, const Rectangle& tile, const Matrix& out);
};

template <class Types, class Loop>
AnyLoop erase(const std::string& name) {
  using T = typename Types::Input;
  std::vector<Precision> outputs{precision_of<typename Types::Accumulator>};
  if (Types::template has_output<Half>) outputs.push_back(Precision::Half);
  if (std::is_same_v<T, float>) outputs.push_back(Precision::ComplexFloat);
  if (std::is_same_v<T, double>) outputs.push_back(Precision::ComplexDouble);
  constexpr int exponent_bits = std::is_same_v<T, fp8_e4m3> ? 4 : 5;
  return {name,
          !std::is_same_v<Loop, TiledLoop<Types>>,
          Loop::threads,
          Loop::tile_rows,
          Loop::tile_columns,
          Loop::thin_rows,
          Loop::memory_bytes,
          Loop::needs_k_major,
          sizeof(T),
          is_fp8<T> ? exponent_bits : 0,
          outputs,
          [](double value, std::byte* to) {
            const auto element = static_cast<T>(static_cast<float>(value));
            std::memcpy(to, &element, sizeof element);
          },
          [](std::byte* memory, const Product& product, const Rectangle& tile, const Matrix& out) {
            Loop{memory}.multiply(EmulatedTeam{}, product, tile.top, tile.left, out);
          }};
}

template <class Target, class T, class Types = TypesOf<T>>
AnyLoop pipelined(const std::string& name) {
  return erase<Types, PipelinedLoop<Types, EmulatedWave<Target>>>(name);
}

template <class T>
AnyLoop tiled(const std::string& name) {
  return erase<TypesOf<T>, TiledLoop<TypesOf<T>>>(name);
}

/// Each way in which a target treats a type. gfx90a differs from gfx942 only in FP8, and bfloat16
/// from fp16 only in the instruction, as E5M2 does from E4M3 where the matrix cores read both.
const std::vector<AnyLoop>& all_loops() {
  static const std::vector<AnyLoop> loops{
      pipelined<Gfx942, Half>("gfx942 half"),
      pipelined<Gfx942, float>("gfx942 float"),
      pipelined<Gfx942, double>("gfx942 double"),
      pipelined<Gfx942, fp8_e4m3>("gfx942 e4m3"),
      pipelined<Gfx942, fp8_e5m2>("gfx942 e5m2"),
      pipelined<Gfx90a, fp8_e4m3>("gfx90a e4m3"),
      pipelined<Gfx950, BFloatBits, ElementTraits<BFloatBits, float, float>>("gfx950 bfloat16"),
      pipelined<Gfx950, float>("gfx950 float"),
      pipelined<Gfx950, double>("gfx950 double"),
      pipelined<Gfx950, fp8_e5m2>("gfx950 e5m2"),
      pipelined<Gfx1250, Half>("gfx1250 half"),
      pipelined<Gfx1250, float>("gfx1250 float"),
      pipelined<Gfx1250, fp8_e4m3>("gfx1250 e4m3"),
      tiled<Half>("portable half"),
      tiled<float>("portable float"),
      tiled<double>("portable double"),
      tiled<fp8_e4m3>("portable e4m3"),
      tiled<fp8_e5m2>("portable e5m2")};
  return loops;
}

const AnyLoop& loop_named(const std::string& name) {
  return *std::ranges::find(all_loops(), name, &AnyLoop::name);
}

/// An operand whose lines are padded with zeros to 16 bytes, and then followed by NaNs. Only the
/// pages that it touches take memory.
class Operand {
 public:
  Operand(int element_bytes, int rows, int k, Order order, std::int64_t gap)
      : matrix(packed_matrix(nullptr, element_bytes, rows, k, order, 16)),
        values(static_cast<std::size_t>(rows * k)) {
    const bool k_major = order == Order::LastFastest;
    const std::int64_t lines = k_major ? rows : k, padded = matrix.stride[k_major ? 0 : 1];
    matrix.stride[k_major ? 0 : 1] += gap;
    m_bytes = static_cast<std::size_t>((lines + 1) * (padded + gap));
    void* pages = mmap(nullptr, m_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    madvise(pages, m_bytes, MADV_NOHUGEPAGE);
    matrix.data = static_cast<std::byte*>(pages);
    for (std::int64_t line = 0; line < lines; ++line)
      std::memset(matrix.data + line * (padded + gap) + padded, 0xFF, 16);
  }
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;
  ~Operand() { munmap(matrix.data, m_bytes); }

  Matrix matrix;
  std::vector<double> values;  ///< row by row

 private:
  std::size_t m_bytes;
};

struct Case {
  /// The product's tiles are these parts of its diagonal, and one team computes them in a row.
  std::vector<Rectangle> tiles;
  int k;
  Order a_order = Order::LastFastest;
  Order b_order = Order::LastFastest;
  Order c_order = Order::LastFastest;
  Precision output = Precision::Float;
  std::int64_t gap = 16;  ///< between the lines of A
  /// If given, the FP8 encoding of an element of A (operand 0) or B. Otherwise it is a small
  /// integer.
  std::function<int(int operand, int row, int k)> bits = {};
};

void fill(Operand& operand, int which, const AnyLoop& loop, const Case& test) {
  for (int row = 0; row < operand.matrix.extent[0]; ++row) {
    for (int k = 0; k < test.k; ++k) {
      auto& to = element_at<std::byte>(operand.matrix, row, k);
      double& value = operand.values[row * test.k + k];
      if (test.bits) {
        to = static_cast<std::byte>(test.bits(which, row, k));
        value = fp8_value(loop.fp8_exponent_bits, false, static_cast<int>(to));
      } else {
        value = static_cast<double>(noise(which, row, k) % 9) - 4;
        loop.encode(value, &to);
      }
    }
  }
}

/// How many elements of C are wrong, inside the tiles or around them.
int wrong_elements(const AnyLoop& loop, const Case& test) {
  constexpr double alpha = -0.5;
  const Rectangle& last = test.tiles.back();
  const auto rows = static_cast<int>(last.top + last.rows);
  const auto columns = static_cast<int>(last.left + last.columns);
  Operand a(loop.input_bytes, rows, test.k, test.a_order, test.gap);
  Operand b(loop.input_bytes, columns, test.k, test.b_order, 16);
  fill(a, 0, loop, test);
  fill(b, 1, loop, test);

  const int element_bytes = bytes_of(test.output);
  const int parts = has_imaginary_part(test.output) ? 2 : 1;
  std::vector<std::byte> c_bytes((rows + 3) * (columns + 3) * element_bytes, std::byte{0x5A});
  const std::vector<std::byte> untouched(8, c_bytes[0]);
  const Matrix c =
      packed_matrix(c_bytes.data(), element_bytes, rows + 3, columns / parts + 3, test.c_order);
  std::vector<Vec128> memory(loop.memory_bytes / 16, Vec128{~0ULL, ~0ULL});
  const Product product{
      .a = a.matrix, .b = b.matrix, .alpha = alpha, .input = {}, .output = test.output};
  EmulatedWaves::reset();
  EmulatedWaves::operands = {a.matrix, b.matrix};
  Workgroup::run(loop.threads, [&] {
    for (const Rectangle& tile : test.tiles) {
      loop.multiply(reinterpret_cast<std::byte*>(memory.data()), product, tile,
                    part_of(c, {tile.top, tile.left / parts, tile.rows, tile.columns / parts}));
    }
  });

  int wrong = 0;
  const auto compare = [&]<class Output>(std::type_identity<Output>) {
    for (int i = 0; i < c.extent[0]; ++i) {
      for (int j = 0; j < c.extent[1] * parts; ++j) {
        const Output& found = (&element_at<Output>(c, i, j / parts))[j % parts];
        if (std::ranges::none_of(test.tiles, [&](const Rectangle& tile) {
              return i >= tile.top && i < tile.top + tile.rows && j >= tile.left &&
                     j < tile.left + tile.columns;
            })) {
          if (!std::equal(untouched.begin(), untouched.begin() + sizeof found,
                          reinterpret_cast<const std::byte*>(&found))) {
            ++wrong;
          }
          continue;
        }
        const double* of_a = a.values.data() + i * test.k;
        const double sum =
            std::transform_reduce(of_a, of_a + test.k, b.values.data() + j * test.k, 0.0);
        const auto expected = static_cast<double>(static_cast<Output>(alpha * sum));
        const auto value = static_cast<double>(found);
        if (std::isnan(expected) ? !std::isnan(value) : value != expected) ++wrong;
      }
    }
  };
  with_real_type(TypeList<Half, float, double>(), test.output, compare);
  return wrong;
}

void check_case(const AnyLoop& loop, const Case& test) {
  CAPTURE(loop.name, test.k, test.a_order, test.b_order, test.c_order, test.output);
  CHECK(wrong_elements(loop, test) == 0);
  CHECK(EmulatedWaves::counts.stray_loads == 0);
  CHECK(EmulatedWaves::counts.unfinished_lds == 0);
  CHECK(EmulatedWaves::counts.bank_conflicts == 0);
}

Rectangle whole_tile(const AnyLoop& loop) {
  return {0, 0, loop.tile_rows, loop.tile_columns};
}

void require_one_rank() {
  if (world_size() > 1) SKIP("it needs no more than one rank");
}

}  // namespace

TEST_CASE("the GPU loops give exact products in every layout, and AMD's has no bank conflicts") {
  require_one_rank();
  for (const AnyLoop& loop : all_loops()) {
    const Rectangle whole = whole_tile(loop);
    for (int round = 0; round < 4; ++round) {
      const auto order = [](bool first) {
        return first ? Order::FirstFastest : Order::LastFastest;
      };
      // The last tile is ragged, and in turn thin and not. K takes from one to six half steps, of
      // which the last is not whole.
      const bool ends_thin = round == 1 || round == 2;
      Case test{.tiles = {whole, {whole.rows, whole.columns, loop.thin_rows, whole.columns}},
                .k = std::array{6, 3, 1, 4}[round] * 64 / loop.input_bytes - 3,
                .a_order = order(!loop.needs_k_major && round % 2 == 1),
                .b_order = order(!loop.needs_k_major && round / 2 == 1),
                .c_order = order(round % 2 == 1),
                .output = loop.outputs[round / 2 % loop.outputs.size()]};
      test.tiles.push_back({whole.rows + loop.thin_rows, 2 * whole.columns,
                            loop.thin_rows + (ends_thin ? -11 : 21), 42});
      check_case(loop, test);
      if (!loop.is_pipelined) continue;
      CHECK(EmulatedWaves::counts.lds_instructions > 0);
      CHECK(EmulatedWaves::counts.widely_stored >= (whole.rows + loop.thin_rows) * whole.columns);
    }
    check_case(loop, {.tiles = {{0, 0, 70, 9}, {80, 16, 3, 5}}, .k = 0, .output = loop.outputs[0]});
  }
}

TEST_CASE("the GPU loops read every FP8 encoding as OCP specifies") {
  require_one_rank();
  for (const AnyLoop& loop : all_loops()) {
    if (loop.fp8_exponent_bits == 0) continue;
    // Row r of each operand has encoding r at one k, and zeros of either sign elsewhere, so C holds
    // all products of two values. Without infinities and NaNs, gfx942 stays on its FP8 instruction.
    std::vector<Rectangle> tiles;
    for (int top = 0; top < 256; top += loop.tile_rows)
      tiles.push_back({top, 0, loop.tile_rows, 256});
    for (const int finite_operands : {0, 1, 2, 3}) {
      const auto bits = [&](int operand, int row, int k) {
        const bool is_finite = std::isfinite(fp8_value(loop.fp8_exponent_bits, false, row));
        const bool is_kept = is_finite || (finite_operands >> operand & 1) == 0;
        return k == 17 * finite_operands + 9 && is_kept ? row : (row + k) % 2 * 128;
      };
      CAPTURE(finite_operands);
      check_case(loop, {.tiles = tiles, .k = 61, .bits = bits});
      if (loop.name.starts_with("gfx942") && finite_operands == 3)
        CHECK(EmulatedWaves::counts.matrix_instructions == 256 * 256 * 64 / (16 * 16 * 32));
    }
  }
}

TEST_CASE("the GPU loops read operands of more than 4 GiB") {
  require_one_rank();
  for (const char* name : {"gfx942 half", "gfx950 bfloat16", "portable half"}) {
    const AnyLoop& loop = loop_named(name);
    // Buffer loads just reach across the smaller gap, and not across the larger.
    for (const std::int64_t gap : {(16 << 20) - 1024, 24 << 20}) {
      for (const Order order : {Order::LastFastest, Order::FirstFastest}) {
        CAPTURE(gap);
        check_case(loop, {.tiles = {{0, 0, loop.tile_rows, 16}, {256, 16, 70, 16}},
                          .k = order == Order::LastFastest ? 70 : 270,
                          .a_order = order,
                          .gap = gap});
      }
    }
  }
}

TEST_CASE("the emulated waves notice missing barriers, short waits and bank conflicts") {
  require_one_rank();
  const auto wrong_with = [](WaveFault fault, const std::string& name) {
    wave_fault = fault;
    const int wrong =
        wrong_elements(loop_named(name), {.tiles = {whole_tile(loop_named(name))}, .k = 96});
    wave_fault = WaveFault::None;
    return wrong;
  };
  CHECK(wrong_with(WaveFault::NoBarriers, "gfx942 half") > 0);
  CHECK(wrong_with(WaveFault::LateLoads, "gfx950 float") > 0);
  // gfx942's order of the chunks does not suit the banks of gfx1250.
  CHECK(wrong_with(WaveFault::OtherBanks, "gfx942 half") == 0);
  CHECK(EmulatedWaves::counts.bank_conflicts > 0);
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
