#pragma once

// The list of the program's source files that include Irida and are compiled for a GPU. A context
// launches one small kernel from each when it is made, for two reasons:
//
// - Kokkos's first launch from a source file copies to a symbol, which would end a graph capture.
// - Each file's flags decide which instructions its floating-point atomics become. On an MI200, the
//   hardware's atomic instructions do nothing in fine-grained memory, and the only way to find out
//   whether a file uses them is to run it.

#include <list>
#include <vector>

namespace Irida::Impl {

/// A source file's probe kernel adds the two terms below to these, with Kokkos::atomic_add.
struct ProbeSums {
  float single_precision;
  double double_precision;

  friend bool operator==(const ProbeSums&, const ProbeSums&) = default;
};

inline constexpr float single_probe_term = 1.5F;
inline constexpr double double_probe_term = 2.25;

struct SourceFile {
  const char* name;
  bool is_in_library;  ///< if so its sums do not matter, since Irida does not use Kokkos's atomics
  /// Launches the file's kernel on the default instance, without a fence.
  void (*launch_probe)(ProbeSums* sums);
};

/// Keeps a source file in the list for as long as its code is loaded.
class ListedSourceFile {
 public:
  explicit ListedSourceFile(const SourceFile& file);
  ListedSourceFile(const ListedSourceFile&) = delete;
  ListedSourceFile& operator=(const ListedSourceFile&) = delete;
  ~ListedSourceFile();

  static std::vector<SourceFile> all();

 private:
  std::list<SourceFile>::iterator m_entry;
};

}  // namespace Irida::Impl
