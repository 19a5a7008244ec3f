#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <variant>
#include <vector>

namespace Perf {

/// A cell of a table. One without a value prints as "-", and is null in JSON.
struct Cell {
  std::string column;  ///< also the key in JSON, less a leading '#'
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
  void add(const Row& row);
  /// Prints the geometric mean and the extremes of each column whose name starts with "vs_".
  void end_table() const;

  /// Puts the JSON file in place. Until then, an earlier file of that name is untouched.
  void finish();

 private:
  struct Table {
    std::string name;
    std::string caption;
    std::vector<Row> rows;
  };

  void open_file(const std::string& json_path);
  std::string as_json() const;

  bool m_is_root = false;
  int m_ranks = 0;
  std::string m_memory_space;
  std::vector<std::string> m_arguments;
  std::vector<Table> m_tables;  ///< empty on the other ranks

  std::string m_path;
  std::string m_partial_path;  ///< the file that finish() renames to m_path, if there is one
  std::ofstream m_file;
};

}  // namespace Perf
