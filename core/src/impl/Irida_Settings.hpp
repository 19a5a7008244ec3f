#pragma once

#include <Irida_ContextOptions.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace Irida::Impl {

/// ContextOptions with the environment and the defaults filled in.
struct Settings {
  std::size_t heap_bytes = std::size_t{1} << 30;
  double timeout_seconds = 300;
  int max_peers = 0;
  std::size_t workspace_bytes = std::size_t{64} << 20;
  std::optional<bool> gpu_aware_mpi;
  std::string trace_file;
  std::size_t trace_bytes = std::size_t{32} << 20;
  int ranks_per_gpu = 0;
  std::optional<bool> peer_atomics;
  bool coarse_grained_heap = false;
  std::optional<bool> uses_float_atomics;
  std::optional<bool> single_copy;
  bool progress_thread = false;
};

/// Throws InvalidArgument for an option or an environment variable that cannot be accepted.
Settings resolve(const ContextOptions& options);

// The parsers throw InvalidArgument, with `name` and `value` in its message.

/// Takes "4096", "512M", "2gb" and " 1.5 GiB ". Every unit is a power of 1024.
std::size_t parse_bytes(std::string_view name, std::string_view value);
/// Takes a whole number that is not negative.
int parse_count(std::string_view name, std::string_view value);
/// Takes "1", "on", "yes", "true" and their opposites, in any case.
bool parse_switch(std::string_view name, std::string_view value);
/// Takes "30", "0.5" and "30 s".
double parse_seconds(std::string_view name, std::string_view value);

}  // namespace Irida::Impl
