#pragma once

// The caller's execution space instance with its type erased, and how kernels are launched on it.

#include <Host/Irida_Threads.hpp>
#include <impl/backend/Irida_Backend.hpp>
#include <impl/copy/Irida_Workers.hpp>
#include <impl/util/Irida_FunctionRef.hpp>

#include <Kokkos_Core.hpp>

#include <cstdint>
#include <string>

namespace Irida::Impl {

/// It refers to the caller's instance, which must outlive it.
struct Instance {
  bool is_gpu = false;
  bool exists = true;  ///< false in a call on host values, which launches nothing
  const Kokkos::DefaultExecutionSpace* gpu = nullptr;  ///< a GPU's instance always has this type
  void* stream = nullptr;
  /// Empty if the instance's kernels have finished when their launch returns.
  FunctionRef<void(const std::string& label)> wait = {};
  /// Launches up to `teams` teams, which all run at once, and waits for them. Empty for a GPU.
  FunctionRef<void(const std::string& label, int teams, HostWork work)> launch_on_host = {};

  /// The instance, if it has the type of Kokkos's default one on the host.
  const Kokkos::DefaultHostExecutionSpace* default_host = nullptr;

  /// For an operation that launches threads; see Impl::require_outside_kernel().
  void require_outside_kernel() const {
    if (default_host != nullptr) Impl::require_outside_kernel(*default_host);
  }

  void fence(const std::string& label) const {
    if (wait) wait(label);
  }

  /// Runs work(team, teams) on a host instance and waits for it. `bytes` is how much the work
  /// moves; if that is little, the calling thread does it as the only team.
  template <class Work>
  void run_on_host(const std::string& label, int teams, std::int64_t bytes,
                   const Work& work) const {
    if (bytes > calling_thread_bytes) return launch_on_host(label, teams, work);
    fence(label);
    work(0, 1);
  }
};

template <class ExecutionSpace>
Instance instance_of(const ExecutionSpace& exec) {
  using Backend = ExecutionBackend<ExecutionSpace>;
  Instance instance{.is_gpu = Backend::is_gpu, .stream = Backend::stream(exec)};
  if constexpr (!Backend::is_synchronous)
    instance.wait = {
        exec, [](const ExecutionSpace& space, const std::string& label) { space.fence(label); }};
  if constexpr (Backend::is_gpu) {
    instance.gpu = &exec;
  } else {
    instance.launch_on_host = {
        exec, [](const ExecutionSpace& space, const std::string& label, int teams, HostWork work) {
          launch_host_teams(space, label, teams, work);
        }};
    if constexpr (std::is_same_v<ExecutionSpace, Kokkos::DefaultHostExecutionSpace>)
      instance.default_host = &exec;
  }
  return instance;
}

/// Launches `teams` teams of up to TeamSize threads, without waiting for them. In a build without a
/// GPU it is never called.
/// The compiler leaves registers for `TeamsPerUnit` teams on a compute unit, or with 0 for as many
/// as it thinks best.
template <int TeamSize = ExecutionBackend<Kokkos::DefaultExecutionSpace>::team_size,
          int TeamsPerUnit = 1, class Kernel, class ExecutionSpace = Kokkos::DefaultExecutionSpace>
void launch_on_gpu([[maybe_unused]] const Instance& instance,
                   [[maybe_unused]] const std::string& label, [[maybe_unused]] int teams,
                   [[maybe_unused]] const Kernel& kernel, [[maybe_unused]] int threads = TeamSize) {
  if constexpr (ExecutionBackend<ExecutionSpace>::is_gpu) {
    const Kokkos::TeamPolicy<ExecutionSpace, Kokkos::LaunchBounds<TeamSize, TeamsPerUnit>> policy(
        *instance.gpu, teams, threads);
    // Without the hint, a large functor goes through constant memory, and the host then waits for
    // the last kernel that used it.
    constexpr auto hint = Kokkos::Experimental::WorkItemProperty::HintLightWeight;
    Kokkos::parallel_for(label, Kokkos::Experimental::require(policy, hint), kernel);
  }
}

/// A call of launch_on_gpu() for a kernel whose type only the user's source file knows.
template <class... Arguments>
using GpuLauncher =
    FunctionRef<void(const Instance&, const std::string& label, int teams, const Arguments&...)>;

/// A kernel that applies the user's reduction operation to a `Job`, as the library sees it.
template <class Job>
struct ReductionKernelRef {
  FunctionRef<void(Workers<false>, const Job&)> on_host = {};
  GpuLauncher<Job> on_gpu = {};  ///< empty unless the caller's instance is a GPU's
};

/// Kernel{job, op} is the GPU's functor, and Kernel::run(workers, job, op) a host thread's work.
template <bool OnGpu, class Kernel, class Job, class Op>
ReductionKernelRef<Job> reduction_kernel_ref(const Op& operation) {
  ReductionKernelRef<Job> kernel;
  kernel.on_host = {operation, [](const Op& op, Workers<false> workers, const Job& job) {
                      Kernel::run(workers, job, op);
                    }};
  if constexpr (OnGpu) {
    kernel.on_gpu = {
        operation, [](const Op& op, const Instance& instance, const std::string& label, int teams,
                      const Job& job) { launch_on_gpu(instance, label, teams, Kernel{job, op}); }};
  }
  return kernel;
}

/// A GPU kernel in which every thread of every team calls work(workers).
template <class Work>
struct AllWorkersKernel {
  Work work;

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_DEVICE((work(all_workers_of(team));))
  }
};

}  // namespace Irida::Impl
