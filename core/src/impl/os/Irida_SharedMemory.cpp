#include <impl/os/Irida_SharedMemory.hpp>

#include <Irida_Error.hpp>
#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_Text.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <fstream>
#include <limits>
#include <locale>
#include <utility>

namespace Irida::Impl {
namespace {

/// What a MemoryHandle holds: where /proc shows the file, and how to recognise it.
struct alignas(sizeof(MemoryHandle)) FileIdentity {
  pid_t process;
  int descriptor;
  dev_t device;
  ino_t inode;

  std::string path() const { return text("/proc/", process, "/fd/", descriptor); }
  bool matches(const struct stat& file) const {
    return file.st_dev == device && file.st_ino == inode;
  }
};

struct stat file_status(const Descriptor& file) {
  struct stat status{};
  if (fstat(file.number(), &status) != 0) throw_system("fstat", errno);
  return status;
}

/// The bytes of RAM and swap that Linux could still hand out; no limit if it does not say.
std::size_t available_memory() {
  std::ifstream table("/proc/meminfo");
  table.imbue(std::locale::classic());
  std::size_t total = 0;
  std::size_t kibibytes = 0;
  for (std::string name, rest; table >> name >> kibibytes && std::getline(table, rest);) {
    if (name == "MemAvailable:" || name == "SwapFree:") total += kibibytes << 10;
  }
  return total > 0 ? total : std::numeric_limits<std::size_t>::max();
}

}  // namespace

SharedMemory SharedMemory::create(std::size_t bytes) {
  // Growing a file past this limit raises SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
    throw OutOfMemory(text("the limit on file size, ", format_bytes(limit.rlim_cur),
                           ", is too low for shared memory (raise `ulimit -f`)"));
  }
  SharedMemory memory;
  memory.m_file = Descriptor(memfd_create("irida", MFD_CLOEXEC), "memfd_create");
  const int file = memory.m_file.number();
  if (fchmod(file, S_IRUSR | S_IWUSR) != 0) throw_system("fchmod", errno);
  if (ftruncate(file, static_cast<off_t>(bytes)) != 0) throw_system("ftruncate", errno);
  memory.map(bytes, PROT_READ | PROT_WRITE, MAP_SHARED);
  return memory;
}

SharedMemory SharedMemory::create_private(std::size_t bytes) {
  SharedMemory memory;
  // Private pages count against the system's limit once they are writable, so reserve() makes them
  // so.
  memory.map(bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS);
  return memory;
}

bool SharedMemory::is_reachable(const MemoryHandle& handle) {
  const auto wanted = std::bit_cast<FileIdentity>(handle);
  // In another PID namespace the same path can name some other file.
  struct stat found{};
  return stat(wanted.path().c_str(), &found) == 0 && wanted.matches(found);
}

SharedMemory SharedMemory::open(const MemoryHandle& handle, std::size_t bytes, Descriptor passed) {
  const auto wanted = std::bit_cast<FileIdentity>(handle);
  const std::string path = wanted.path();
  SharedMemory memory;
  memory.m_file = passed ? std::move(passed)
                         : Descriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC), path.c_str());
  if (!wanted.matches(file_status(memory.m_file)))
    throw Error("its descriptor leads to another file");
  memory.map(bytes, PROT_READ | PROT_WRITE, MAP_SHARED);
  memory.m_file = {};
  return memory;
}

void SharedMemory::map(std::size_t bytes, int protection, int flags) {
  void* start = mmap(nullptr, bytes, protection, flags, m_file.number(), 0);
  if (start == MAP_FAILED) {
    const int code = errno;
    if (rlimit limit{};
        code == ENOMEM && getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
      throw OutOfMemory(text("the limit on address space, ", format_bytes(limit.rlim_cur),
                             ", is too low; raise `ulimit -v`"));
    }
    throw_system("mmap", code);
  }
  m_mapping.reset(static_cast<std::byte*>(start), [bytes](std::byte* old) { munmap(old, bytes); });
  madvise(start, bytes, MADV_HUGEPAGE);  // only a hint, which many systems ignore
  // Writing a core file would fill every page. reserve() takes this back for those that are in use.
  madvise(start, bytes, MADV_DONTDUMP);
}

void SharedMemory::reserve(std::size_t offset, std::size_t bytes, int processes) const {
  // Linux kills a process rather than fail a large reservation, so check first that it fits.
  constexpr std::size_t large = std::size_t{64} << 20;
  if (bytes >= large && bytes > available_memory() / static_cast<std::size_t>(processes)) {
    throw OutOfMemory(text(processes, " ranks need ", format_bytes(bytes),
                           " each, and the node has ", format_bytes(available_memory()),
                           " available"));
  }
  const std::size_t begin = round_down(offset, huge_page_bytes);
  madvise(data() + begin, offset + bytes - begin, MADV_DODUMP);
  if (!m_file) {
    const std::size_t end = round_up(offset + bytes, huge_page_bytes);
    if (mprotect(data() + begin, end - begin, PROT_READ | PROT_WRITE) != 0)
      throw_system("mprotect", errno);
    return;
  }
  // A signal undoes all of the call that it interrupts, so each call takes only a little.
  for (std::size_t done = 0; done < bytes;) {
    const std::size_t length = std::min(huge_page_bytes, bytes - done);
    const int code = posix_fallocate(m_file.number(), static_cast<off_t>(offset + done),
                                     static_cast<off_t>(length));
    if (code == 0) done += length;
    if (code != 0 && code != EINTR) throw_system("posix_fallocate", code);
  }
}

MemoryHandle SharedMemory::handle() const {
  const struct stat file = file_status(m_file);
  return std::bit_cast<MemoryHandle>(
      FileIdentity{getpid(), m_file.number(), file.st_dev, file.st_ino});
}

}  // namespace Irida::Impl
