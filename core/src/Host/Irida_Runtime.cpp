#include <Host/Irida_Runtime.hpp>

#include <chrono>
#include <thread>

namespace Irida::Impl {

std::uint64_t steady_nanoseconds() {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now.count());
}

void idle(std::uint64_t round) {
  constexpr std::uint64_t rounds_before_sleeping = 50'000;
  constexpr std::uint64_t rounds_per_mpi_progress = 256;
  if (round < rounds_before_sleeping) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  // The awaited rank may itself be waiting, in MPI, for a send that only this rank can advance.
  if (round % rounds_per_mpi_progress == 0) make_mpi_progress();
}

}  // namespace Irida::Impl
