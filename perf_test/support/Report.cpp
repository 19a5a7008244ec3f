#include <support/Report.hpp>

#include <cli/Program.hpp>

#include <impl/mpi/Irida_Communicator.hpp>
#include <impl/util/Irida_Text.hpp>

#include <Irida_Error.hpp>

#include <mpi.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <map>

namespace Perf {
namespace {

using Json = nlohmann::ordered_json;

/// File names and arguments need not be UTF-8, which nlohmann/json demands. json_string() reads a
/// stray byte as Latin-1, so that none is lost.
Json text_as_json(std::string_view bytes) {
  return Json::parse(Irida::Impl::json_string(bytes));
}

/// Rounds to five significant digits. A result such as 120 has no decimal point.
Json measurement_as_json(double value) {
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%.5g", value);
  return Json::parse(digits.data());
}

Json cell_as_json(const Cell& cell) {
  if (const auto* string = std::get_if<std::string>(&cell.value)) return text_as_json(*string);
  if (const auto* integer = std::get_if<std::int64_t>(&cell.value)) return *integer;
  const auto* real = std::get_if<double>(&cell.value);
  if (real == nullptr || !std::isfinite(*real)) return nullptr;
  return measurement_as_json(*real);
}

Json row_as_json(const Row& row) {
  Json object = Json::object();
  for (const Cell& cell : row) {
    const std::string key = cell.column.substr(cell.column.starts_with('#') ? 1 : 0);
    object[key] = cell_as_json(cell);
  }
  return object;
}

std::string cell_as_text(const Cell& cell) {
  if (const auto* string = std::get_if<std::string>(&cell.value)) return *string;
  if (const auto* integer = std::get_if<std::int64_t>(&cell.value)) return std::to_string(*integer);
  const auto* real = std::get_if<double>(&cell.value);
  if (real == nullptr || !std::isfinite(*real)) return "-";
  std::array<char, 400> digits{};  // the largest double has 309
  std::snprintf(digits.data(), digits.size(), "%.2f", *real);
  return digits.data();
}

int width_of(const std::string& column) {
  if (column == "overlap" || column == "ran_as") return 17;  // fits "producer_consumer"
  if (column == "size") return 10;
  return std::max(8, static_cast<int>(column.size()));
}

template <class TextOf>
void print_line(char prefix, const Row& row, const TextOf& text_of) {
  std::putchar(prefix);
  for (const Cell& cell : row) std::printf(" %*s", width_of(cell.column), text_of(cell).c_str());
  std::putchar('\n');
  std::fflush(stdout);
}

}  // namespace

Report::Report(int argc, char** argv, const std::string& json_path, const std::string& memory_space)
    : m_memory_space(memory_space), m_arguments(argv + 1, argv + argc) {
  Irida::Impl::Communicator world(MPI_COMM_WORLD, 0, "--json");
  m_is_root = world.rank() == 0;
  m_ranks = world.size();
  world.fail_together("--json", [&] {
    if (m_is_root && !json_path.empty()) open_file(json_path);
  });
  if (m_is_root)
    std::printf("# %d ranks, heap in %s memory, %s\n", m_ranks, memory_space.c_str(),
                Cli::mpi_version().c_str());
}

Report::~Report() {
  if (!m_partial_path.empty()) std::remove(m_partial_path.c_str());
}

void Report::open_file(const std::string& json_path) {
  if (std::filesystem::exists(json_path) && !std::filesystem::is_regular_file(json_path)) {
    // A device or a pipe must not be replaced, so it is written directly.
    m_path = json_path;
    m_file.open(m_path);
  } else {
    m_path = std::filesystem::weakly_canonical(json_path).string();
    m_partial_path = Irida::Impl::text(m_path, '.', getpid(), ".partial");
    m_file.open(m_partial_path);
  }
  if (!m_file) throw Irida::InvalidArgument("cannot write " + json_path);
}

void Report::begin_table(const std::string& name, const std::string& caption) {
  if (!m_is_root) return;
  std::printf("#\n# %s: %s\n", name.c_str(), caption.c_str());
  m_tables.push_back({name, caption, {}});
}

void Report::add(const Row& row) {
  if (!m_is_root) return;
  std::vector<Row>& rows = m_tables.back().rows;
  if (rows.empty()) {
    print_line('#', row, [](const Cell& cell) { return cell.column; });
    print_line('#', row,
               [](const Cell& cell) { return cell.unit.empty() ? "" : "(" + cell.unit + ")"; });
  }
  print_line(' ', row, cell_as_text);
  rows.push_back(row);
}

void Report::end_table() const {
  if (!m_is_root) return;
  constexpr std::string_view prefix = "vs_";
  std::map<std::string, std::vector<double>> ratios_by_baseline;
  for (const Row& row : m_tables.back().rows) {
    for (const Cell& cell : row) {
      const auto* ratio = std::get_if<double>(&cell.value);
      if (ratio != nullptr && cell.column.starts_with(prefix))
        ratios_by_baseline[cell.column.substr(prefix.size())].push_back(*ratio);
    }
  }
  for (const auto& [baseline, ratios] : ratios_by_baseline) {
    double logarithms = 0;
    for (const double ratio : ratios) logarithms += std::log(ratio);
    std::printf("# Speed against %s: %.2fx in the geometric mean, from %.2fx to %.2fx\n",
                baseline.c_str(), std::exp(logarithms / static_cast<double>(ratios.size())),
                std::ranges::min(ratios), std::ranges::max(ratios));
  }
}

std::string Report::as_json() const {
  Json arguments = Json::array();
  for (const std::string& argument : m_arguments) arguments.push_back(text_as_json(argument));
  Json tables = Json::array();
  for (const Table& table : m_tables) {
    Json rows = Json::array();
    for (const Row& row : table.rows) rows.push_back(row_as_json(row));
    tables.push_back({{"name", text_as_json(table.name)},
                      {"caption", text_as_json(table.caption)},
                      {"rows", std::move(rows)}});
  }
  const Json report{{"ranks", m_ranks},
                    {"memory_space", text_as_json(m_memory_space)},
                    {"mpi", text_as_json(Cli::mpi_version())},
                    {"arguments", std::move(arguments)},
                    {"tables", std::move(tables)}};
  return report.dump(2);
}

void Report::finish() {
  if (m_path.empty()) return;
  m_file << as_json() << '\n';
  m_file.close();
  if (!m_file) throw Irida::Error("--json: writing " + m_path + " failed");
  if (!m_partial_path.empty()) std::filesystem::rename(m_partial_path, m_path);
}

}  // namespace Perf
