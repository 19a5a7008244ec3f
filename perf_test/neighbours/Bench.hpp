#pragma once

// What the benchmarks of Mailbox, Migration, Redistribution and send_receive share.

#include <support/Harness.hpp>
#include <support/MpiExchange.hpp>

#include <Irida_Context.hpp>

#include <array>
#include <functional>
#include <string>
#include <vector>

namespace Perf {

struct NeighbourOptions : CommonOptions {
  std::vector<std::string> baselines{"mpi", "mpi_gpu", "per_link", "copy"};
  int particles = 1 << 20;
  int edge = 256;
};

/// One size of one operation.
struct Trial {
  std::function<void()> by_irida;
  std::function<void(MpiExchange::Path)> by_mpi;
  /// Writes new input, and poisons the output if `all`.
  std::function<void(bool all)> rewrite;
  /// How many elements of this rank are wrong after one operation on the input that was written
  /// last.
  std::function<std::int64_t()> wrong;
  std::function<void(MpiExchange::Path)> by_mpi_unjoined = {};  ///< with a message for each link
  std::function<void()> copy =
      {};  ///< of as many bytes in this rank's memory, if that is of interest
};

class Bench {
 public:
  /// Collective. `buffer_bytes` is the most that an MPI baseline sends or receives.
  Bench(const NeighbourOptions& given, Report& to, std::int64_t buffer_bytes,
        std::size_t heap_bytes);

  /// Checks and times the trial, and adds a row that starts with `first_cells`.
  void add_row(Row first_cells, const Trial& trial);

  /// The rank at `step` from this one, on a periodic grid of ranks with three axes.
  int neighbour(const std::array<int, 3>& step) const;

  const NeighbourOptions& options;
  Report& report;
  Exec exec;
  Irida::Context<> ctx;
  MpiExchange buffers;
  bool all_are_right = true;
};

/// Data that depends on the rank, the position and how often the input has been written.
KOKKOS_INLINE_FUNCTION double value_at(int rank, std::int64_t position, int version) {
  return static_cast<double>(position * 1024 + rank) + 0.125 * (version % 8);
}

// Each of these adds its tables to the report.
void time_mailbox(Bench& bench);
void time_migration(Bench& bench);
void time_transpose(Bench& bench);
void time_send_receive(Bench& bench);

}  // namespace Perf
