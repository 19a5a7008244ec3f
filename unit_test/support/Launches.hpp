#pragma once

// Counts launches and fences, as a Kokkos tool sees them.

#include <support/Testing.hpp>

namespace Test {

struct ToolCounts {
  int own_launches = 0;
  int other_launches = 0;
  int fences = 0;  ///< Irida's only, since Kokkos adds its own while a tool is attached
};
inline ToolCounts tool_counts;

template <class Action>
ToolCounts count_during(const Action& action) {
  namespace Tools = Kokkos::Tools::Experimental;
  tool_counts = {};
  Tools::set_begin_parallel_for_callback([](const char* name, std::uint32_t, std::uint64_t*) {
    ++(std::string_view(name).starts_with("Irida::") ? tool_counts.own_launches
                                                     : tool_counts.other_launches);
  });
  Tools::set_begin_fence_callback([](const char* name, std::uint32_t, std::uint64_t*) {
    if (std::string_view(name).starts_with("Irida")) ++tool_counts.fences;
  });
  action();
  Tools::set_begin_parallel_for_callback(nullptr);
  Tools::set_begin_fence_callback(nullptr);
  return tool_counts;
}

/// How many operations over all ranks `action` takes.
template <class Action>
std::uint64_t collective_rounds_of(const Context& ctx, const Action& action) {
  const std::uint64_t before = ctx.impl_state().communicator().collective_rounds();
  action();
  return ctx.impl_state().communicator().collective_rounds() - before;
}

}  // namespace Test
