#include <impl/Irida_Settings.hpp>

#include <impl/util/Irida_Text.hpp>

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <locale>
#include <memory>
#include <string>

namespace Irida::Impl {
namespace {

constexpr std::size_t max_size = std::size_t{1} << 46;
constexpr std::size_t min_workspace_bytes = std::size_t{1} << 20;
constexpr std::size_t min_trace_bytes = 1024;
constexpr std::string_view blanks = " \t\r\n";

/// A number, and the rest of the text in lower case. It is valid if finite and not negative.
struct Quantity {
  bool valid = false;
  double number = 0;
  std::string unit;
};

std::string_view trim(std::string_view value) {
  const std::size_t first = value.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return value.substr(first, value.find_last_not_of(blanks) - first + 1);
}

std::string trimmed_in_lower_case(std::string_view value) {
  std::string lower;
  for (const char c : trim(value)) lower += std::tolower(c, std::locale::classic());
  return lower;
}

Quantity parse_quantity(std::string_view value) {
  value = trim(value);
  Quantity quantity;
  const char* end = std::to_address(value.end());
  const auto [rest, status] = std::from_chars(std::to_address(value.begin()), end, quantity.number);
  quantity.valid = status == std::errc{} && std::isfinite(quantity.number) && quantity.number >= 0;
  quantity.unit = trimmed_in_lower_case({rest, end});
  return quantity;
}

[[noreturn]] void throw_invalid(std::string_view name, std::string_view value, const char* wanted) {
  reject(name, " is \"", value, "\"; expected ", wanted);
}

bool means_off(std::string_view value) {
  const std::string word = trimmed_in_lower_case(value);
  return word == "0" || word == "off" || word == "no" || word == "false";
}

/// Sets `value` from `option` if that is set, or else from the environment `variable` if that is
/// not blank. Otherwise `value` keeps its default.
template <class Value, class T, class Parse>
void resolve_one(Value& value, const std::optional<T>& option, const char* variable, Parse parse) {
  const char* environment = std::getenv(variable);
  if (option) {
    const T& given = *option;
    value = given;
  } else if (environment != nullptr && !trim(environment).empty()) {
    value = parse(variable, environment);
  }
}

}  // namespace

std::size_t parse_bytes(std::string_view name, std::string_view value) {
  const Quantity quantity = parse_quantity(value);
  std::string_view unit = quantity.unit;
  double bytes = quantity.number;
  // K, M, G and T are the first to the fourth power of 1024. An "i" and then a "b" may follow.
  constexpr std::string_view prefixes = "kmgt";
  if (!unit.empty() && prefixes.find(unit[0]) != std::string_view::npos) {
    const int power = static_cast<int>(prefixes.find(unit[0])) + 1;
    bytes = std::ceil(std::ldexp(bytes, 10 * power));
    unit.remove_prefix(unit.substr(1).starts_with('i') ? 2 : 1);
  }
  if (!quantity.valid || (!unit.empty() && unit != "b") || bytes != std::floor(bytes) ||
      bytes > static_cast<double>(max_size))
    throw_invalid(name, value, "a size of at most 64 TiB, such as 4096, 512M or 1.5GiB");
  return static_cast<std::size_t>(bytes);
}

int parse_count(std::string_view name, std::string_view value) {
  const Quantity quantity = parse_quantity(value);
  if (!quantity.valid || !quantity.unit.empty() || quantity.number != std::floor(quantity.number) ||
      quantity.number > std::numeric_limits<int>::max())
    throw_invalid(name, value, "a whole number that is not negative");
  return static_cast<int>(quantity.number);
}

bool parse_switch(std::string_view name, std::string_view value) {
  const std::string word = trimmed_in_lower_case(value);
  if (word == "1" || word == "on" || word == "yes" || word == "true") return true;
  if (means_off(word)) return false;
  throw_invalid(name, value, "1, on, yes or true; or 0, off, no or false");
}

double parse_seconds(std::string_view name, std::string_view value) {
  const Quantity quantity = parse_quantity(value);
  if (!quantity.valid || (!quantity.unit.empty() && quantity.unit != "s"))
    throw_invalid(name, value, "seconds, such as 30 or 0.5, or 0 for no limit");
  return quantity.number;
}

Settings resolve(const ContextOptions& options) {
  Settings settings;
  resolve_one(settings.heap_bytes, options.heap_bytes, "IRIDA_HEAP_SIZE", parse_bytes);
  resolve_one(settings.timeout_seconds, options.timeout_seconds, "IRIDA_TIMEOUT", parse_seconds);
  resolve_one(settings.max_peers, options.max_peers, "IRIDA_MAX_PEERS", parse_count);
  resolve_one(settings.workspace_bytes, options.workspace_bytes, "IRIDA_WORKSPACE_SIZE",
              parse_bytes);
  resolve_one(settings.gpu_aware_mpi, options.gpu_aware_mpi, "IRIDA_GPU_AWARE_MPI", parse_switch);
  resolve_one(settings.trace_file, options.trace_file, "IRIDA_TRACE",
              [](std::string_view, std::string_view path) {
                return std::string(means_off(path) ? "" : trim(path));
              });
  resolve_one(settings.trace_bytes, options.trace_bytes, "IRIDA_TRACE_SIZE", parse_bytes);
  resolve_one(settings.ranks_per_gpu, options.ranks_per_gpu, "IRIDA_RANKS_PER_GPU", parse_count);
  resolve_one(settings.peer_atomics, options.peer_atomics, "IRIDA_PEER_ATOMICS", parse_switch);
  resolve_one(settings.single_copy, options.single_copy, "IRIDA_SINGLE_COPY", parse_switch);
  resolve_one(settings.progress_thread, options.progress_thread, "IRIDA_PROGRESS_THREAD",
              parse_switch);
  resolve_one(settings.coarse_grained_heap, options.coarse_grained_heap,
              "IRIDA_COARSE_GRAINED_HEAP", parse_switch);
  resolve_one(settings.uses_float_atomics, options.uses_float_atomics, "IRIDA_USES_FLOAT_ATOMICS",
              parse_switch);

  const auto require = [](bool is_valid, const char* name, auto value, const char* wanted) {
    if (!is_valid) throw_invalid(name, text(value), wanted);
  };
  const Settings& s = settings;
  require(s.heap_bytes <= max_size, "heap_bytes", s.heap_bytes, "at most 64 TiB");
  require(s.timeout_seconds >= 0, "timeout_seconds", s.timeout_seconds,
          "seconds, or 0 for no limit");
  require(s.max_peers >= 0, "max_peers", s.max_peers, "a number of ranks, or 0 for the whole node");
  require(s.ranks_per_gpu >= 0, "ranks_per_gpu", s.ranks_per_gpu,
          "a number of ranks, or 0 to count them");
  require(s.workspace_bytes >= min_workspace_bytes, "workspace_bytes (IRIDA_WORKSPACE_SIZE)",
          s.workspace_bytes, "at least 1 MiB");
  require(s.trace_bytes >= min_trace_bytes && s.trace_bytes <= max_size,
          "trace_bytes (IRIDA_TRACE_SIZE)", s.trace_bytes, "from 1 KiB to 64 TiB");
  return settings;
}

}  // namespace Irida::Impl
