#include <cli/Program.hpp>

#include <Irida_Error.hpp>

#include <Kokkos_Core.hpp>

#include <mpi.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace Cli {
namespace {

/// Asks for MPI_THREAD_MULTIPLE only if IRIDA_PROGRESS_THREAD is set, since it slows MPI down.
void start_mpi() {
  const bool may_need_threads = std::getenv("IRIDA_PROGRESS_THREAD") != nullptr;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, may_need_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                  &provided);
}

}  // namespace

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  const std::string whole = version.data();
  return whole.substr(0, whole.find_first_of(",\n"));
}

int run_program(int argc, char** argv, Flags& flags, const std::string& usage,
                const std::function<void(const std::vector<std::string>&)>& prepare,
                const std::function<bool()>& run) {
  start_mpi();
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int status = 0;
  try {
    const std::vector<std::string> positional = flags.parse(argc, argv);
    if (flags.wants_help()) {
      if (rank == 0) std::printf("%s\n%s", usage.c_str(), flags.help().c_str());
    } else {
      prepare(positional);
      // Kokkos removes its own flags from this copy. A benchmark's report lists the original.
      std::vector<char*> arguments(argv, argv + argc + 1);
      const Kokkos::ScopeGuard kokkos(argc, arguments.data());
      status = run() ? 0 : 1;
    }
  } catch (const Irida::InvalidArgument& error) {
    if (rank == 0) std::fprintf(stderr, "error: %s\n", error.what());
    status = 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error on rank %d: %s\n", rank, error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  int finalized = 0;  // shmem_finalize() of Open MPI also finalises MPI
  MPI_Finalized(&finalized);
  if (finalized == 0) MPI_Finalize();
  return status;
}

}  // namespace Cli
