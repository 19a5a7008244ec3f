// What Kokkos Tools and the allocator see of a collective.

#include <support/Cases.hpp>
#include <support/CountingNew.hpp>

#include <algorithm>

using namespace Test;

namespace {

std::uint64_t kokkos_bytes = 0;
std::vector<std::string> kernel_labels;

}  // namespace

TEST_CASE("after its first call a collective allocates nothing, whatever the size") {
  namespace Tools = Kokkos::Tools::Experimental;
  const Context ctx = make_context();
  if (defers(ctx)) SKIP("each call leaves the progress thread a task of its own");
  const auto size = static_cast<std::size_t>(ctx.size());
  const std::size_t room = sized(mebibyte, mebibyte / 32);
  const Kokkos::View<float*> in("in", room), out("out", room);
  fill(in, ctx.rank());
  std::vector<std::size_t> sent(size), received(size);
  const Exec exec;
  const auto call_each = [&](std::size_t count) {
    const auto first = [](const auto& view, std::size_t length) {
      return Kokkos::subview(view, Kokkos::pair<std::size_t, std::size_t>(0, length));
    };
    const auto in_block = first(in, count), in_all = first(in, count * size);
    const auto out_block = first(out, count), out_all = first(out, count * size);
    std::ranges::fill(sent, count);
    Irida::barrier(exec, ctx);
    Irida::all_reduce(exec, ctx, out_block, in_block, Irida::Min{});
    Irida::reduce(exec, ctx, out_block, in_block, Irida::Min{}, 0);
    Irida::reduce_scatter(exec, ctx, out_block, in_all, Irida::Min{});
    Irida::all_gather(exec, ctx, out_all, in_block);
    Irida::all_to_all(exec, ctx, out_all, in_all);
    Irida::all_to_all_v(exec, ctx, out_all, received, in_all, sent);
    Irida::all_gather_v(exec, ctx, out_all, received, in_block);
    Irida::gather_v(exec, ctx, out_all, received, in_block, 0);
    Irida::scatter_v(exec, ctx, out_block, in_all, sent, 0);
    Irida::inclusive_scan(exec, ctx, out_block, in_block, Irida::Min{});
    static_cast<void>(Irida::all_reduce(ctx, count, Irida::Min{}));
    Irida::broadcast(exec, ctx, out_block, 0);
    Irida::gather(exec, ctx, out_all, in_block, 0);
    Irida::scatter(exec, ctx, out_block, in_all, 0);
  };
  const std::size_t longest = room / size;
  call_each(longest / 2);
  call_each(10);
  ctx.fence();

  // Kokkos copies the label of every launch, but a host runs short messages without one.
  const NewCount before = count_of_new();
  for (std::size_t count = 0; count < sized(20U, 3U); ++count) call_each(count);
  const NewCount after_short = count_of_new();
  for (const std::size_t count : {longest, longest / 3}) call_each(count);
  ctx.fence();
  const NewCount after_long = count_of_new();
  if (!on_gpu) CHECK(after_short.calls == before.calls);
  // On a GPU, another size may take another kernel, whose attributes Kokkos keeps from then on.
  CHECK(std::abs(after_long.bytes_held - before.bytes_held) <= (on_gpu ? 1024 : 0));

  // Kokkos reports an allocation of no bytes for every team launch on a GPU.
  Tools::set_allocate_data_callback([](Kokkos_Profiling_SpaceHandle, const char*, const void*,
                                       std::uint64_t bytes) { kokkos_bytes += bytes; });
  call_each(longest);
  ctx.fence();
  Tools::set_allocate_data_callback(nullptr);
  CHECK(kokkos_bytes == 0);
}

TEST_CASE("kernels and regions are labelled for Kokkos Tools") {
  namespace Tools = Kokkos::Tools::Experimental;
  const Context ctx = make_peer_context();
  const Kokkos::View<float*> u("u", sized(mebibyte, mebibyte / 15));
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
