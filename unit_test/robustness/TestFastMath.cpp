// This file alone is compiled with -ffast-math.

#include <support/Testing.hpp>

#include <bit>

using namespace Test;

// Types of this file's own, so that the linker cannot take another file's kernels for theirs.
struct FastMin : Irida::Min {};
struct FastMax : Irida::Max {};

namespace {

template <class T, class Bits, class Op>
void check_keeps_nans(const Context& ctx, Bits nan) {
  constexpr int count = 131;
  const Kokkos::View<Bits*, Memory> bits("bits", count);
  const auto mirror = Kokkos::create_mirror_view(bits);
  for (int i = 0; i < count; ++i)
    mirror(i) = i % (ctx.size() + 1) == ctx.rank()
                    ? nan
                    : std::bit_cast<Bits>(static_cast<T>(sample(ctx.rank(), i)));
  Kokkos::deep_copy(bits, mirror);
  const Kokkos::View<T*, Memory> values(reinterpret_cast<T*>(bits.data()), count);
  Irida::all_reduce(Exec(), ctx, values, values, Op{});
  Kokkos::deep_copy(mirror, bits);
  int wrong = 0;
  for (int i = 0; i < count; ++i)
    wrong += (mirror(i) == nan) == (i % (ctx.size() + 1) < ctx.size()) ? 0 : 1;
  CHECK(wrong == 0);
}

}  // namespace

TEST_CASE("Min and Max keep a NaN of any rank under -ffast-math") {
  require_ranks(2);
  const Context ctx = make_context();
  check_keeps_nans<float, std::uint32_t, FastMin>(ctx, 0x7FC0'0000);
  check_keeps_nans<float, std::uint32_t, FastMax>(ctx, 0xFFC0'0000);
  check_keeps_nans<double, std::uint64_t, FastMin>(ctx, 0xFFF8'0000'0000'0000);
  check_keeps_nans<double, std::uint64_t, FastMax>(ctx, 0x7FF8'0000'0000'0000);
}
