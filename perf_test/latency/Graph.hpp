#pragma once

// Captures a GPU stream's work as a graph, which Kokkos has no portable way to do.

#include <Irida_Error.hpp>
#include <impl/backend/Irida_Backend.hpp>

#include <Kokkos_Core.hpp>

#include <functional>
#include <memory>

#if defined(KOKKOS_ENABLE_CUDA)
#define IRIDA_PERF_GPU(name) cuda##name
#elif defined(KOKKOS_ENABLE_HIP)
#define IRIDA_PERF_GPU(name) hip##name
#endif

namespace Perf {

/// Returns a function that replays what enqueue() puts on `exec`; without a GPU, an empty one.
inline std::function<void()> captured([[maybe_unused]] const Kokkos::DefaultExecutionSpace& exec,
                                      [[maybe_unused]] const std::function<void()>& enqueue) {
#if defined(IRIDA_PERF_GPU)
  const auto check = [](IRIDA_PERF_GPU(Error_t) status) {
    if (status != IRIDA_PERF_GPU(Success))
      throw Irida::Error(IRIDA_PERF_GPU(GetErrorString)(status));
  };
  const auto stream = static_cast<IRIDA_PERF_GPU(Stream_t)>(
      Irida::Impl::ExecutionBackend<Kokkos::DefaultExecutionSpace>::stream(exec));
  IRIDA_PERF_GPU(Graph_t) graph = nullptr;
  IRIDA_PERF_GPU(GraphExec_t) executable = nullptr;
  exec.fence();
  check(IRIDA_PERF_GPU(StreamBeginCapture)(stream, IRIDA_PERF_GPU(StreamCaptureModeRelaxed)));
  enqueue();
  check(IRIDA_PERF_GPU(StreamEndCapture)(stream, &graph));
  check(IRIDA_PERF_GPU(GraphInstantiateWithFlags)(&executable, graph, 0));
  check(IRIDA_PERF_GPU(GraphDestroy)(graph));
  const std::shared_ptr<std::remove_pointer_t<decltype(executable)>> owner(
      executable, IRIDA_PERF_GPU(GraphExecDestroy));
  return [=] { check(IRIDA_PERF_GPU(GraphLaunch)(owner.get(), stream)); };
#else
  return {};
#endif
}

}  // namespace Perf
