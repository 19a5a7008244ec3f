#include <impl/backend/Irida_SourceFile.hpp>

#include <mutex>

namespace Irida::Impl {
namespace {

struct Registry {
  std::mutex mutex;  ///< any thread may load a library
  std::list<SourceFile> files;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

ListedSourceFile::ListedSourceFile(const SourceFile& file) {
  const std::scoped_lock lock(registry().mutex);
  m_entry = registry().files.insert(registry().files.end(), file);
}

ListedSourceFile::~ListedSourceFile() {
  const std::scoped_lock lock(registry().mutex);
  registry().files.erase(m_entry);
}

std::vector<SourceFile> ListedSourceFile::all() {
  const std::scoped_lock lock(registry().mutex);
  return {registry().files.begin(), registry().files.end()};
}

}  // namespace Irida::Impl
