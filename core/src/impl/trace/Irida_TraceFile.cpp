#include <impl/trace/Irida_TraceFile.hpp>

#include <Irida_Error.hpp>
#include <impl/os/Irida_Descriptor.hpp>
#include <impl/util/Irida_Text.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <system_error>

namespace Irida::Impl {
namespace {

constexpr std::string_view opening = R"([{"ph": "M", "name": "irida_trace", "pid": 0, "args": {}})";
constexpr std::string_view closing = "\n]\n";

/// A file that was last written before this time is from an earlier job. MPI_Init waits for all
/// ranks, so no rank of this job writes before all of its processes have begun.
const auto process_began = std::chrono::system_clock::now();

/// An open trace file. Its lock lasts until it is closed. Failures throw InvalidArgument.
class LockedFile {
 public:
  /// Waits for the lock.
  explicit LockedFile(const std::string& path) : m_path(path) {
    const int number = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    require(number >= 0);
    m_file = Descriptor(number, "open");
    struct flock whole{};
    whole.l_type = F_WRLCK;
    while (fcntl(number, F_OFD_SETLKW, &whole) != 0) require(errno == EINTR);
    require(fstat(number, &status) == 0);
  }

  struct stat status{};  ///< as it was when the lock was taken

  /// Whether the file has the text `expected` at `offset`.
  bool holds(off_t offset, std::string_view expected) const {
    std::string found(expected.size(), '\0');
    return pread(m_file.number(), found.data(), found.size(), offset) >= 0 && found == expected;
  }

  /// Replaces everything from `offset` on by `events` and the closing bracket. If that fails, as on
  /// a full disk, it puts the bracket back at `offset` so that the file stays valid, and throws.
  void end_with(off_t offset, std::string_view events) const {
    if (write(offset, events) && end_at(offset + std::ssize(events))) return;
    const int reason = errno;
    end_at(offset);
    errno = reason;
    require(false);
  }

 private:
  bool write(off_t offset, std::string_view rest) const {
    while (!rest.empty()) {
      const ssize_t written = pwrite(m_file.number(), rest.data(), rest.size(), offset);
      if (written < 0 && errno == EINTR) continue;
      if (written < 0) return false;
      rest.remove_prefix(static_cast<std::size_t>(written));
      offset += written;
    }
    return true;
  }

  /// Closes the array at `offset` and cuts off the rest. At offset 0 it empties the file.
  bool end_at(off_t offset) const {
    if (offset == 0) return ftruncate(m_file.number(), 0) == 0;
    return write(offset, closing) && ftruncate(m_file.number(), offset + std::ssize(closing)) == 0;
  }

  void require(bool succeeded) const {
    if (succeeded) return;
    const std::string reason = std::generic_category().message(errno);
    reject("the trace file \"", m_path, "\" cannot be written (", reason,
           "); set IRIDA_TRACE to another path");
  }

  const std::string& m_path;
  Descriptor m_file;
};

}  // namespace

TraceFile::TraceFile(const std::string& path) : m_path(std::filesystem::absolute(path).string()) {
  const LockedFile file(m_path);
  const struct stat& status = file.status;
  if (!S_ISREG(status.st_mode) || (status.st_size > 0 && !file.holds(0, opening)))
    reject("\"", m_path,
           "\" is not a trace, and is left as it is; set IRIDA_TRACE to another path");
  const auto written = std::chrono::seconds(status.st_mtim.tv_sec) +
                       std::chrono::nanoseconds(status.st_mtim.tv_nsec);
  if (status.st_size == 0 || written < process_began.time_since_epoch()) file.end_with(0, opening);
}

void TraceFile::append(std::string_view events) const {
  const LockedFile file(m_path);
  off_t size = file.status.st_size;
  if (size == 0) {
    file.end_with(0, opening);
    size = std::ssize(opening) + std::ssize(closing);
  }
  const off_t end = size - std::ssize(closing);
  if (!file.holds(0, opening) || !file.holds(end, closing))
    throw Error(text("\"", m_path, "\" was changed by another program"));
  file.end_with(end, events);
}

}  // namespace Irida::Impl
