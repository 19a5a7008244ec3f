#include <impl/heap/Irida_FloatAtomics.hpp>

#include <Irida_Error.hpp>
#include <impl/heap/Irida_Segments.hpp>
#include <impl/util/Irida_Text.hpp>

#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>

namespace Irida::Impl {
namespace {

/// Runs the probe kernel of every source file on the heap. Returns the names of the user's files
/// whose atomic additions had no effect.
std::vector<const char*> files_that_lose_sums(const Platform& platform, Segments& segments) {
  const std::vector<SourceFile>& files = platform.source_files;
  std::vector<ProbeSums> sums(files.size());
  const std::size_t bytes = sums.size() * sizeof(ProbeSums);
  segments.prepare(segments.base(), bytes);
  for (std::size_t i = 0; i < files.size(); ++i)
    files[i].launch_probe(reinterpret_cast<ProbeSums*>(segments.base()) + i);
  platform.gpu->synchronize();
  if (platform.kind == HeapKind::Device) {
    platform.gpu->download(sums.data(), segments.base(), bytes);
  } else {
    std::memcpy(sums.data(), segments.base(), bytes);
  }

  std::vector<const char*> names;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!files[i].is_in_library && sums[i] != ProbeSums{single_probe_term, double_probe_term})
      names.push_back(files[i].name);
  }
  return names;
}

std::string explain(const std::vector<const char*>& files, HeapKind kind) {
  std::string message = text(
      "Kokkos's floating-point atomics do nothing on a SymmetricView on this GPU, as they are "
      "compiled in ",
      files.front());
  if (files.size() > 1) append(message, " and ", files.size() - 1, " more");
  append(message,
         ". Use DeviceContext's atomics; or compile without -munsafe-fp-atomics, and with "
         "-fatomic-fine-grained-memory where the compiler has it");
  if (kind == HeapKind::Device)
    append(message,
           "; or set IRIDA_COARSE_GRAINED_HEAP=1 if ranks synchronise only between kernels");
  return message;
}

}  // namespace

FloatAtomics::FloatAtomics(Communicator& comm, const Platform& platform, Segments& segments,
                           std::optional<bool> are_used) {
  comm.fail_together(context_constructor, [&] {
    const std::vector<const char*> files = files_that_lose_sums(platform, segments);
    if (files.empty()) return;
    m_problem = explain(files, platform.kind);
    if (are_used.value_or(false)) throw Error(m_problem);
  });
  const bool would_warn = !work() && !are_used.has_value();
  m_must_warn = comm.lowest_rank_with(would_warn, context_constructor) == comm.rank();
}

void FloatAtomics::warn_about(std::string_view view) {
  if (!std::exchange(m_must_warn, false)) return;
  const std::string warning =
      text(view, ": WARNING: ", m_problem,
           ". If the program applies none to such a view, set IRIDA_USES_FLOAT_ATOMICS=0.\n");
  std::fputs(warning.c_str(), stderr);
}

}  // namespace Irida::Impl
