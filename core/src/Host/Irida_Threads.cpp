#include <Host/Irida_Threads.hpp>

#include <impl/backend/Irida_Backend.hpp>
#include <impl/heap/Irida_Buffer.hpp>
#include <impl/util/Irida_Text.hpp>

#if defined(KOKKOS_ENABLE_OPENMP)
#include <omp.h>
#endif

#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <mutex>

namespace Irida::Impl {

#if defined(KOKKOS_ENABLE_OPENMP)

int allowed_threads(int wanted) {
  return omp_in_parallel() != 0 || omp_get_max_active_levels() == 0
             ? 1
             : std::min(wanted, omp_get_thread_limit());
}

bool openmp_gives_all_threads(int wanted) {
  wanted = std::max(wanted, omp_get_max_threads());
  return wanted == 1 || (omp_get_dynamic() == 0 && allowed_threads(wanted) == wanted);
}

void require_outside_kernel(const Kokkos::DefaultHostExecutionSpace& exec) {
  if (omp_get_level() == 0) return;
  // This may be an OpenMP region of the user's own, in which calls are fine. Kokkos does not say,
  // but if it is a kernel, then another thread's fence of the instance does not return.
  const std::shared_future fenced = std::async(std::launch::async, [exec] {
                                      exec.fence("Irida: is this call inside a kernel?");
                                    }).share();
  if (fenced.wait_for(std::chrono::seconds(1)) == std::future_status::ready) return;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Kokkos::push_finalize_hook([fenced] { fenced.wait(); });
  reject(
      "Irida was called inside a kernel. Call it from the host, or use a collective of "
      "Irida::Team");
}

namespace {

void run_on_openmp(HostTeams& teams, int threads) {
  // With OMP_DYNAMIC, the ranks could not count on the number of teams that they have agreed on.
  const int was_dynamic = omp_get_dynamic();
  omp_set_dynamic(0);
#pragma omp parallel num_threads(threads)
  {
    omp_set_num_threads(1);  // within this region, so that a BLAS starts no threads of its own
    teams.run(omp_get_thread_num(), omp_get_num_threads());
  }
  omp_set_dynamic(was_dynamic);
}

}  // namespace

#else

int allowed_threads(int wanted) {
  return wanted;
}

bool openmp_gives_all_threads(int) {
  return true;
}

void require_outside_kernel(const Kokkos::DefaultHostExecutionSpace&) {}

#endif

void HostTeams::run(int thread, int threads) noexcept {
  const int teams = std::min(m_teams, threads);
  if (thread < teams) {
    try {
      m_work(thread, teams);
    } catch (...) {
      if (!m_has_error.exchange(true)) m_error = std::current_exception();
    }
    ++m_finished;
  }
  if (std::this_thread::get_id() != m_launcher) return;
  for (std::uint64_t polls = 1; m_finished < teams; ++polls) Arch::pause(polls);
}

void HostTeams::start_threads([[maybe_unused]] int threads, const std::string& label,
                              std::uint32_t device_id) {
  const bool has_tool = Kokkos::Tools::profileLibraryLoaded();
  std::uint64_t kernel = 0;
  if (has_tool) Kokkos::Profiling::beginParallelFor(label, device_id, &kernel);
#if defined(KOKKOS_ENABLE_OPENMP)
  run_on_openmp(*this, threads);
#else
  run(0, 1);
#endif
  if (has_tool) Kokkos::Profiling::endParallelFor(kernel);
}

std::byte* thread_buffer(int which, std::size_t bytes) {
  thread_local std::array<Buffer, 2> buffers;
  Buffer& buffer = buffers.at(static_cast<std::size_t>(which));
  if (buffer.bytes < bytes) buffer = Buffer::on_host(bytes);
  return buffer.data(false);
}

}  // namespace Irida::Impl
