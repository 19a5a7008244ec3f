#pragma once

// How Irida's own kernels run on a CPU. A team is one thread, and the teams wait for other ranks,
// so they must all run at the same time.
//
// With Kokkos::OpenMP and Kokkos::Serial they do not go through Kokkos's parallel_for, because:
//
// - It holds the instance's lock until the kernel ends. A second thread with a context of its own
//   would wait for that lock, even in a fence, and two ranks can take it in opposite orders.
// - It drops teams if OpenMP gives it fewer threads than it counted at its start.
//
// Kokkos Tools still see each of them as a labelled parallel_for on the caller's instance.

#include <Host/Irida_Spaces.hpp>
#include <impl/util/Irida_FunctionRef.hpp>

#include <Kokkos_Core.hpp>

#include <atomic>
#include <cstdint>
#include <exception>
#include <string>
#include <thread>
#include <type_traits>

namespace Irida::Impl {

/// The work of one of a host kernel's teams.
using HostWork = FunctionRef<void(int team, int teams)>;

#if defined(KOKKOS_ENABLE_OPENMP)
template <class ExecutionSpace>
inline constexpr bool is_openmp = std::is_same_v<ExecutionSpace, Kokkos::OpenMP>;
#else
template <class ExecutionSpace>
inline constexpr bool is_openmp = false;
#endif

/// Whether an OpenMP region that other code opens here, for `wanted` threads or without saying how
/// many, is sure to get them all. Kokkos's teams and OpenBLAS both depend on that.
bool openmp_gives_all_threads(int wanted);

/// How many teams of Irida's own kernels can run at once on a host instance.
template <class ExecutionSpace>
int host_teams_of(const ExecutionSpace& exec) {
  return is_openmp<ExecutionSpace> ? allowed_threads(exec.concurrency()) : exec.concurrency();
}

/// Throws InvalidArgument if the calling thread is running an OpenMP kernel of `exec`. Nothing can
/// be ordered after that kernel, so a fence would never return.
void require_outside_kernel(
    const Kokkos::DefaultHostExecutionSpace& exec = Kokkos::DefaultHostExecutionSpace());

/// One launch of a host kernel.
class HostTeams {
 public:
  HostTeams(int teams, HostWork work) : m_teams(teams), m_work(work) {}

  /// Each of the `threads` that the launch really has calls this. If they are fewer than the teams
  /// that were asked for, the work is told so. The launching thread returns last, and lets MPI make
  /// progress meanwhile, which no other thread may be allowed to do.
  void run(int thread, int threads) noexcept;

  /// Calls run() on up to `threads` OpenMP threads, or without OpenMP on the calling thread.
  void start_threads(int threads, const std::string& label, std::uint32_t device_id);

  /// Throws the first exception of any team.
  void rethrow() const {
    if (m_error) std::rethrow_exception(m_error);
  }

 private:
  int m_teams;
  HostWork m_work;
  std::thread::id m_launcher = std::this_thread::get_id();
  std::atomic<int> m_finished = 0;
  std::atomic<bool> m_has_error = false;
  std::exception_ptr m_error;
};

struct HostKernel {
  HostTeams* teams;

  template <class Member>
  KOKKOS_FUNCTION void operator()([[maybe_unused]] const Member& team) const {
    KOKKOS_IF_ON_HOST((teams->run(team.league_rank(), team.league_size());))
  }
};

/// Runs up to `teams` teams on a host instance, waits for them, and passes on what they throw.
template <class ExecutionSpace>
void launch_host_teams(const ExecutionSpace& exec, const std::string& label, int teams,
                       HostWork work) {
  HostTeams launch(teams, work);
  const int threads = host_teams_of(exec);
  if (is_openmp<ExecutionSpace> || threads == 1) {
    if (!ExecutionBackend<ExecutionSpace>::is_synchronous) exec.fence(label);
    // All threads are started even for fewer teams, since OpenMP would end the others.
    launch.start_threads(teams > 1 ? threads : 1, label,
                         Kokkos::Tools::Experimental::device_id(exec));
  } else if constexpr (!is_openmp<ExecutionSpace>) {
    Kokkos::parallel_for(label, Kokkos::TeamPolicy(exec, threads, 1), HostKernel{&launch});
    exec.fence(label);
  }
  launch.rethrow();
}

/// One of two buffers that belong to the calling thread, for elements that are too large for its
/// stack. It is aligned to 128 bytes, and valid until the next call with the same `which`.
std::byte* thread_buffer(int which, std::size_t bytes);

}  // namespace Irida::Impl
