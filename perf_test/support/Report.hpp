#pragma once

#include <cstdint>
#include <fstream>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace Perf {

/// A cell of a table. One without a value prints as "-", and is null in JSON.
struct Cell {
  std::string column;
  std::string unit;
  std::variant<std::monostate, std::string, std::int64_t, double> value;
};

using Row = std::vector<Cell>;

/// Prints tables on rank 0 as their rows come, and writes them all as JSON at the end.
class Report {
 public:
  /// Collective. Throws on all ranks if `json_path` is given and cannot be written.
  Report(int argc, char** argv, const std::string& json_path, const std::string& memory_space);
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;
  ~Report();

  void begin_table(const std::string& name, const std::string& caption);
  /// The mean and the extremes of each column whose name starts with "vs_" close the table.
  void add(const Row& row);
  void end_table();

  /// Puts the JSON file in place. Until then, an earlier file of that name is untouched.
  void finish();

 private:
  bool m_speaks = false;
  std::string m_path;
  std::string m_partial_path;
  std::ofstream m_json;
  int m_tables = 0;
  int m_rows = 0;
  std::map<std::string, std::vector<double>> m_ratios;
};

}  // namespace Perf
