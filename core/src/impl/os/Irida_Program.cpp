#include <impl/os/Irida_Program.hpp>

#include <impl/util/Irida_Identity.hpp>

#include <dlfcn.h>
#include <sys/auxv.h>

#include <map>

namespace Irida::Impl {

std::uint64_t program_identity() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* headers = reinterpret_cast<const char*>(getauxval(AT_PHDR));
  return hash_of({headers, getauxval(AT_PHNUM) * getauxval(AT_PHENT)});
}

std::uint64_t function_identity(const void* function) {
  thread_local std::map<const void*, std::uint64_t> known;  // dladdr takes microseconds
  const auto [entry, is_new] = known.try_emplace(function, 0);
  if (Dl_info file{}; is_new && dladdr(function, &file) != 0) {
    // An exported function goes by its name, since nodes may have different builds of a library.
    entry->second = file.dli_saddr == function
                        ? hash_of(file.dli_sname)
                        : reinterpret_cast<std::uintptr_t>(function) -
                              reinterpret_cast<std::uintptr_t>(file.dli_fbase);
  }
  return entry->second;
}

}  // namespace Irida::Impl
