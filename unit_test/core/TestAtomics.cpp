#include <support/Testing.hpp>

#include <limits>

using namespace Test;
using Irida::MemoryOrder;
using Irida::MemoryScope;

namespace {

template <class T>
void check_contention(const Context& ctx) {
  const int per_rank = sized(ctx.all_are_peers() ? 100'000 : 2000, 200), maxima = sized(1000, 100);
  const Irida::SymmetricView<T*> u(ctx, "u", 4);
  const auto dev = ctx.device();
  Kokkos::parallel_for(
      Range(0, per_rank), KOKKOS_LAMBDA(int i) {
        dev.atomic_fetch_add(&u(0), 1, 0);
        dev.atomic_fetch_add(&u(1), 3, 0, MemoryOrder::Relaxed);
        dev.atomic_fetch_sub(&u(1), 1, 0, MemoryOrder::Relaxed, MemoryScope::System);
        if (i < maxima)
          dev.atomic_fetch_max(&u(2), T{1000} * static_cast<T>(dev.rank()) + static_cast<T>(i), 0);
      });
  synchronize(ctx);
  if (ctx.rank() != 0) return;
  const auto found = on_host(u.local());
  CHECK(found(0) == static_cast<T>(per_rank * ctx.size()));
  CHECK(found(1) == static_cast<T>(2 * per_rank * ctx.size()));
  CHECK(found(2) == static_cast<T>(1000 * (ctx.size() - 1) + maxima - 1));
}

/// One thread applies each operation in turn to the next rank's copy, and checks what it returns.
template <class T>
void check_old_values(const Context& ctx, MemoryOrder order) {
  const Irida::SymmetricView<T> u(ctx, "u");
  const auto dev = ctx.device();
  const int r = next_rank();
  const Tally wrong;
  Kokkos::parallel_for(
      Range(0, 1), KOKKOS_LAMBDA(int) {
        T* at = &u();
        const Irida::DeviceContext& access = dev;
        const auto expect = [&](T found, int wanted) {
          wrong.count_if(found != static_cast<T>(wanted));
        };
        const int peer = r;
        const MemoryOrder how = order;
        access.atomic_store(at, 20, peer, how);
        expect(access.atomic_fetch_add(at, 7, peer, how), 20);
        expect(access.atomic_fetch_sub(at, 2, peer, how), 27);
        expect(access.atomic_fetch_min(at, 30, peer, how), 25);
        expect(access.atomic_fetch_min(at, 11, peer, how), 25);
        expect(access.atomic_fetch_max(at, 3, peer, how), 11);
        expect(access.atomic_fetch_max(at, 13, peer, how), 11);
        expect(access.atomic_compare_exchange(at, 12, 99, peer, how), 13);
        expect(access.atomic_compare_exchange(at, 13, 14, peer, how), 13);
        expect(access.atomic_exchange(at, 0b1100, peer, how), 14);
        if constexpr (std::is_integral_v<T>) {
          expect(access.atomic_fetch_and(at, 0b0110, peer, how), 0b1100);
          expect(access.atomic_fetch_or(at, 0b0101, peer, how), 0b0100);
          expect(access.atomic_fetch_xor(at, 0b1001, peer, how), 0b0101);
        }
        access.fence(how);
        expect(access.atomic_load(at, peer, how), 0b1100);
      });
  synchronize(ctx);
  CHECK(wrong.total() == 0);
  CHECK(on_host(u.local())() == static_cast<T>(0b1100));
}

struct alignas(8) Pair {
  int up;
  int down;
  KOKKOS_FUNCTION Pair operator+(const Pair& other) const {
    return {up + other.up, down + other.down};
  }
};

template <class T>
constexpr bool can_add =
    requires(const Irida::DeviceContext& dev, T* at) { dev.atomic_fetch_add(at, T{}, 0); };

}  // namespace

TEST_CASE("atomics from all ranks lose no update", "[direct]") {
  const Context ctx = make_reaching_context();
  check_contention<int>(ctx);
  check_contention<unsigned>(ctx);
  check_contention<std::int64_t>(ctx);
  check_contention<unsigned long long>(ctx);
  check_contention<float>(ctx);
  check_contention<double>(ctx);
  static_assert(can_add<Pair> && !can_add<short> && !can_add<Kokkos::complex<double>>);
}

TEST_CASE("each atomic returns the old value, in every order", "[direct]") {
  const Context ctx = make_reaching_context();
  for (const MemoryOrder order : {MemoryOrder::Relaxed, MemoryOrder::Acquire, MemoryOrder::Release,
                                  MemoryOrder::AcqRel, MemoryOrder::SeqCst}) {
    check_old_values<int>(ctx, order);
    check_old_values<std::uint64_t>(ctx, order);
    check_old_values<float>(ctx, order);
  }
}

TEST_CASE("atomics keep signs, subnormals and NaN, and take a user's type", "[direct]") {
  const Context ctx = make_reaching_context();
  const Irida::SymmetricView<float*> x(ctx, "x", 3);
  const Irida::SymmetricView<int> n(ctx, "n");
  const Irida::SymmetricView<Pair> z(ctx, "z");
  const auto dev = ctx.device();
  constexpr float tiny = std::numeric_limits<float>::denorm_min();
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  Kokkos::parallel_for(
      Range(0, 50), KOKKOS_LAMBDA(int i) {
        dev.atomic_fetch_add(&x(0), tiny, 0);
        dev.atomic_fetch_max(&x(1), i == 7 ? nan : static_cast<float>(i), 0);
        dev.atomic_fetch_min(&x(2), static_cast<float>(-i), 0);
        dev.atomic_fetch_min(&n(), 10 - i, 0);
        dev.atomic_fetch_add(&z(), {1, -2}, 0);
      });
  synchronize(ctx);
  if (ctx.rank() != 0) return;
  const auto found = on_host(x.local());
  const auto calls = static_cast<float>(50 * ctx.size());
  CHECK(found(0) == tiny * calls);
  CHECK(std::isnan(found(1)));
  CHECK(found(2) == -49);
  CHECK(on_host(n.local())() == -39);
  CHECK(on_host(z.local())().up == 50 * ctx.size());
  CHECK(on_host(z.local())().down == -100 * ctx.size());
}
