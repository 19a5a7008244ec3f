// Keeps N and then 10 N objects of each kind alive, for test_growth.py to count the instructions.
//
// Usage: irida_test_growth N

#include <Irida.hpp>

#include <functional>
#include <string>
#include <vector>

/// The profiler counts from its start to its end.
extern "C" __attribute__((noinline)) void measured(const std::function<void()>& work) {
  work();
  asm volatile("");  // no tail call
}

namespace {

/// Every second object is replaced by a larger one, which leaves gaps that nothing fits in.
template <class Make>
void keep_alive(const Irida::ContextOptions& options, int count, const Make& make) {
  const Irida::Context ctx(MPI_COMM_WORLD, options);
  measured([&] {
    std::vector<decltype(make(ctx, 0, 1))> objects;
    objects.reserve(count);
    for (int i = 0; i < count; ++i) objects.push_back(make(ctx, i, 1));
    for (int i = 0; i < count; i += 2) objects[i] = make(ctx, count + i, 100);
  });
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  {
    const Kokkos::ScopeGuard kokkos(argc, argv);
    const int few = argc > 1 ? std::stoi(argv[1]) : 1;
    for (const int count : {few, 10 * few}) {
      keep_alive({.trace_file = ""}, count, [](const Irida::Context<>& ctx, int, int size) {
        return Irida::SymmetricView<double*>(ctx, "patch", size);
      });
      const Kokkos::View<double**> small("small", 3, 1), large("large", 3, 100);
      keep_alive({.trace_file = ""}, count, [&](const Irida::Context<>& ctx, int, int size) {
        return Irida::Halo<1>(ctx, {.ranks = {ctx.size()}, .periodic = {true}},
                              size == 1 ? small : large);
      });
      keep_alive({}, count, [](const Irida::Context<>& ctx, int number, int) {
        return Irida::TraceLabel(ctx, "patch " + std::to_string(number));
      });
    }
  }
  MPI_Finalize();
}
