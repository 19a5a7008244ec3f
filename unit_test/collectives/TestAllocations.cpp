// Counts what the library takes from operator new and from Kokkos's memory spaces.

#include <support/Cases.hpp>

#include <malloc.h>

using namespace Test;

namespace {

std::size_t bytes_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

std::uint64_t kokkos_bytes = 0;
std::vector<std::string> kernel_labels;

}  // namespace

TEST_CASE("after its first call a collective allocates nothing, whatever the size") {
  namespace Tools = Kokkos::Tools::Experimental;
  const Context ctx = make_context();
  const Kokkos::View<float*> u("u", mebibyte);
  fill(u, ctx.rank());
  const auto call = [&](std::size_t count) {
    const auto part = Kokkos::subview(u, Kokkos::pair<std::size_t, std::size_t>(0, count));
    Irida::all_reduce(Exec(), ctx, part, part, Irida::Min{});
  };
  call(100'000);
  call(10);
  ctx.fence();

  // Kokkos reports an allocation of no bytes for every team launch on a GPU.
  Tools::set_allocate_data_callback([](Kokkos_Profiling_SpaceHandle, const char*, const void*,
                                       std::uint64_t bytes) { kokkos_bytes += bytes; });
  const std::size_t before = bytes_in_use();
  for (int round = 0; round < 200; ++round) call(round % 50 == 0 ? mebibyte : 10);
  ctx.fence();
  const std::size_t after = bytes_in_use();
  Tools::set_allocate_data_callback(nullptr);
  CHECK(kokkos_bytes == 0);
  // The C library counts the small blocks that it caches as being in use.
  CHECK(after <= before + 8192);
}

TEST_CASE("kernels and regions are labelled for Kokkos Tools") {
  namespace Tools = Kokkos::Tools::Experimental;
  const Context ctx = make_peer_context();
  const Kokkos::View<float*> u("u", mebibyte);
  fill(u, ctx.rank());
  Tools::set_push_region_callback([](const char* name) { kernel_labels.emplace_back(name); });
  Tools::set_begin_parallel_for_callback(
      [](const char* name, std::uint32_t, std::uint64_t*) { kernel_labels.emplace_back(name); });
  Irida::all_reduce(Exec(), ctx, u, u);
  Tools::set_push_region_callback(nullptr);
  Tools::set_begin_parallel_for_callback(nullptr);
  CHECK(kernel_labels ==
        std::vector<std::string>{"Irida::all_reduce", "Irida::all_reduce::two_shot"});
}
