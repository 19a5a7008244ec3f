#pragma once

#include <string>
#include <string_view>

namespace Irida::Impl {

/// A JSON array of trace events, to which every rank and context of a job adds under a lock. It is
/// valid JSON after each addition.
class TraceFile {
 public:
  /// Creates the file, or empties a trace that an earlier job left there. Throws InvalidArgument if
  /// it cannot be written or holds anything else.
  explicit TraceFile(const std::string& path);

  /// Adds `events`, each of which starts with a comma, at the end of the array.
  void append(std::string_view events) const;

 private:
  std::string m_path;  ///< absolute, since the program may change its directory
};

}  // namespace Irida::Impl
