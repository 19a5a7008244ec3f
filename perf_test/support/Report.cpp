#include <support/Report.hpp>

#include <impl/mpi/Irida_Communicator.hpp>
#include <impl/util/Irida_Json.hpp>
#include <impl/util/Irida_Text.hpp>

#include <Irida_Error.hpp>

#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <filesystem>

namespace Perf {
namespace {

using Irida::Impl::json_string;
using Irida::Impl::text;

std::string format(const Cell& cell, bool json) {
  if (const auto* word = std::get_if<std::string>(&cell.value))
    return json ? json_string(*word) : *word;
  if (const auto* whole = std::get_if<std::int64_t>(&cell.value)) return std::to_string(*whole);
  const auto* real = std::get_if<double>(&cell.value);
  if (real == nullptr || !std::isfinite(*real)) return json ? "null" : "-";
  std::array<char, 400> digits{};
  std::snprintf(digits.data(), digits.size(), json ? "%.5g" : "%.2f", *real);
  return digits.data();
}

template <class Text>
void print_line(char start, const Row& row, const Text& text_of) {
  std::putchar(start);
  for (const Cell& cell : row) {
    const bool names_pattern = cell.column == "overlap" || cell.column == "ran_as";
    const int least = names_pattern ? 17 : cell.column == "size" ? 10 : 8;
    const int width = std::max(least, static_cast<int>(cell.column.size()));
    std::printf(" %*s", width, text_of(cell).c_str());
  }
  std::putchar('\n');
  std::fflush(stdout);
}

}  // namespace

Report::Report(int argc, char** argv, const std::string& json_path,
               const std::string& memory_space) {
  Irida::Impl::Communicator world(MPI_COMM_WORLD, 0, "--json");
  m_speaks = world.rank() == 0;
  world.fail_together("--json", [&] {
    if (!m_speaks || json_path.empty()) return;
    // A device or a pipe is written directly, since it must not be replaced.
    const bool replaces =
        !std::filesystem::exists(json_path) || std::filesystem::is_regular_file(json_path);
    m_path = replaces ? std::filesystem::weakly_canonical(json_path).string() : json_path;
    if (replaces) m_partial_path = text(m_path, '.', getpid(), ".partial");
    m_json.open(replaces ? m_partial_path : m_path);
    if (!m_json) throw Irida::InvalidArgument("cannot write " + json_path);
  });

  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  const std::string_view library = version.data();
  const std::string_view mpi = library.substr(0, library.find_first_of(",\n"));
  if (m_speaks)
    std::printf("# %d ranks, heap in %s memory, %s\n", world.size(), memory_space.c_str(),
                std::string(mpi).c_str());

  m_json << "{\"ranks\": " << world.size() << ", \"memory_space\": " << json_string(memory_space)
         << ", \"mpi\": " << json_string(mpi) << ", \"arguments\": [";
  for (int i = 1; i < argc; ++i) m_json << (i > 1 ? ", " : "") << json_string(argv[i]);
  m_json << "],\n\"tables\": [";
}

Report::~Report() {
  if (!m_partial_path.empty()) std::remove(m_partial_path.c_str());
}

void Report::begin_table(const std::string& name, const std::string& caption) {
  if (m_speaks) std::printf("#\n# %s: %s\n", name.c_str(), caption.c_str());
  m_json << (m_tables++ > 0 ? "," : "") << "\n{\"name\": " << json_string(name)
         << ", \"caption\": " << json_string(caption) << ", \"rows\": [";
  m_rows = 0;
  m_ratios.clear();
}

void Report::add(const Row& row) {
  if (!m_speaks) return;
  if (m_rows == 0) {
    print_line('#', row, [](const Cell& cell) { return cell.column; });
    print_line('#', row,
               [](const Cell& cell) { return cell.unit.empty() ? "" : "(" + cell.unit + ")"; });
  }
  print_line(' ', row, [](const Cell& cell) { return format(cell, false); });

  m_json << (m_rows++ > 0 ? "," : "") << "\n  {";
  for (const Cell& cell : row) {
    const std::string_view key =
        std::string_view(cell.column).substr(cell.column.starts_with('#') ? 1 : 0);
    m_json << (&cell != row.data() ? ", " : "") << json_string(key) << ": " << format(cell, true);
    const auto* ratio = std::get_if<double>(&cell.value);
    if (ratio != nullptr && key.starts_with("vs_"))
      m_ratios[cell.column.substr(3)].push_back(*ratio);
  }
  m_json << '}';
}

void Report::end_table() {
  m_json << "]}";
  for (const auto& [peer, ratios] : m_ratios) {
    double logarithms = 0;
    for (const double ratio : ratios) logarithms += std::log(ratio);
    std::printf("# Speed against %s: %.2fx in the geometric mean, from %.2fx to %.2fx\n",
                peer.c_str(), std::exp(logarithms / static_cast<double>(ratios.size())),
                std::ranges::min(ratios), std::ranges::max(ratios));
  }
}

void Report::finish() {
  if (m_path.empty()) return;
  m_json << "]}\n";
  m_json.close();
  if (!m_json) throw Irida::Error("--json: writing " + m_path + " failed");
  if (!m_partial_path.empty()) std::filesystem::rename(m_partial_path, m_path);
}

}  // namespace Perf
