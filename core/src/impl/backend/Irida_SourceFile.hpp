#pragma once

// The list of the program's source files that include Irida and are compiled for a GPU. A context
// launches one small kernel from each when it is made, for two reasons:
//
// - Kokkos's first launch from a source file copies to a symbol, which would end a graph capture.
// - Each file's flags decide which instructions its floating-point atomics become. On an MI200, the
//   hardware's do nothing in fine-grained memory, and only trying them tells.

#include <vector>

namespace Irida::Impl {

/// What a source file's kernel adds with Kokkos::atomic_add, and where it adds that.
struct ProbeSums {
  float single_precision;
  double double_precision;

  friend bool operator==(const ProbeSums&, const ProbeSums&) = default;
};

inline constexpr float single_probe_term = 1.5F;
inline constexpr double double_probe_term = 2.25;

struct SourceFile {
  const char* name;
  bool is_in_library;  ///< Irida's own kernels use no atomics of Kokkos's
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
  SourceFile m_file;
};

}  // namespace Irida::Impl
