#pragma once

// Captures a GPU stream's work as a graph and replays it, which Kokkos has no portable way to do.

#include <support/Testing.hpp>

namespace Test {

#if defined(KOKKOS_ENABLE_CUDA)
#define IRIDA_TEST_GPU(name) cuda##name
#elif defined(KOKKOS_ENABLE_HIP)
#define IRIDA_TEST_GPU(name) hip##name
#endif

inline constexpr bool can_replay = on_gpu;

/// Has enqueue(exec) captured, calls meanwhile(), and runs the graph `times` times. `meanwhile` may
/// take the graph as an argument.
template <class Enqueue, class Meanwhile>
void replay_on([[maybe_unused]] const Exec& exec, [[maybe_unused]] int times,
               [[maybe_unused]] const Enqueue& enqueue,
               [[maybe_unused]] const Meanwhile& meanwhile) {
#if defined(IRIDA_TEST_GPU)
  const auto require = [](IRIDA_TEST_GPU(Error_t) status) {
    REQUIRE(status == IRIDA_TEST_GPU(Success));
  };

  const auto stream =
      static_cast<IRIDA_TEST_GPU(Stream_t)>(Irida::Impl::ExecutionBackend<Exec>::stream(exec));
  IRIDA_TEST_GPU(Graph_t) graph = nullptr;
  IRIDA_TEST_GPU(GraphExec_t) executable = nullptr;
  Kokkos::fence();
  require(IRIDA_TEST_GPU(StreamBeginCapture)(stream, IRIDA_TEST_GPU(StreamCaptureModeRelaxed)));
  enqueue(exec);
  require(IRIDA_TEST_GPU(StreamEndCapture)(stream, &graph));
  require(IRIDA_TEST_GPU(GraphInstantiateWithFlags)(&executable, graph, 0));
  if constexpr (std::is_invocable_v<Meanwhile>) {
    meanwhile();
  } else {
    meanwhile(graph);
  }
  for (int round = 0; round < times; ++round) {
    skew(round);
    require(IRIDA_TEST_GPU(GraphLaunch)(executable, stream));
  }
  exec.fence();
  require(IRIDA_TEST_GPU(GraphExecDestroy)(executable));
  require(IRIDA_TEST_GPU(GraphDestroy)(graph));
#endif
}

/// The same on an instance of its own.
template <class Enqueue>
void replay(int times, const Enqueue& enqueue) {
  replay_on(Kokkos::Experimental::partition_space(Exec(), std::vector{1}).front(), times, enqueue,
            [] {});
}

}  // namespace Test
