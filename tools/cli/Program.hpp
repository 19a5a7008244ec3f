#pragma once

#include <cli/Flags.hpp>

#include <functional>
#include <string>
#include <vector>

namespace Cli {

/// The MPI library's name and version, as in "Open MPI v4.1.4".
std::string mpi_version();

/// The body of main() for a tool or a benchmark. It starts MPI and parses the flags. Unless they
/// ask for help, it then calls `prepare`, starts Kokkos and calls `run`.
///
/// \param usage   what --help prints above the list of flags
/// \param prepare gets the positional arguments, and throws InvalidArgument for a mistake
/// \param run     does the work, and returns whether it succeeded
/// \return the exit status: 0, 1 if `run` failed, or 2 after an InvalidArgument. Any other
///         exception aborts all ranks.
int run_program(int argc, char** argv, Flags& flags, const std::string& usage,
                const std::function<void(const std::vector<std::string>&)>& prepare,
                const std::function<bool()>& run);

}  // namespace Cli
