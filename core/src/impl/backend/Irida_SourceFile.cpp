#include <impl/backend/Irida_SourceFile.hpp>

#include <mutex>

namespace Irida::Impl {
namespace {

struct List {
  std::mutex mutex;  ///< any thread may load a library
  std::vector<const SourceFile*> files;
};

List& list() {
  static List instance;
  return instance;
}

}  // namespace

ListedSourceFile::ListedSourceFile(const SourceFile& file) : m_file(file) {
  const std::scoped_lock lock(list().mutex);
  list().files.push_back(&m_file);
}

ListedSourceFile::~ListedSourceFile() {
  const std::scoped_lock lock(list().mutex);
  std::erase(list().files, &m_file);
}

std::vector<SourceFile> ListedSourceFile::all() {
  const std::scoped_lock lock(list().mutex);
  std::vector<SourceFile> files;
  files.reserve(list().files.size());
  for (const SourceFile* file : list().files) files.push_back(*file);
  return files;
}

}  // namespace Irida::Impl
