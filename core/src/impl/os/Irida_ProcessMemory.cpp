#include <impl/os/Irida_ProcessMemory.hpp>

#include <sys/uio.h>
#include <unistd.h>

#include <random>

namespace Irida::Impl {
namespace {

/// One call of `copy` moves at most 2 GiB.
template <class Copy>
bool copy_all(Copy copy, std::int64_t process, const std::byte* ours, const std::byte* theirs,
              std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    const iovec local{const_cast<std::byte*>(ours + done), bytes - done};
    const iovec remote{const_cast<std::byte*>(theirs + done), bytes - done};
    const ssize_t copied = copy(static_cast<pid_t>(process), &local, 1, &remote, 1, 0);
    if (copied <= 0) return false;
    done += static_cast<std::size_t>(copied);
  }
  return true;
}

}  // namespace

Process Process::self() {
  static const std::uint64_t token = [] {
    std::random_device random;
    return std::uniform_int_distribution<std::uint64_t>(1)(random);
  }();
  static const pid_t id = getpid();
  return {id, &token, token};
}

bool Process::is_reachable() const {
  std::uint64_t found = 0;
  return read(reinterpret_cast<std::byte*>(&found),
              reinterpret_cast<const std::byte*>(token_address), sizeof found) &&
         found == token;
}

bool Process::read(std::byte* to, const std::byte* theirs, std::size_t bytes) const {
  return copy_all(process_vm_readv, id, to, theirs, bytes);
}

bool Process::write(std::byte* theirs, const std::byte* from, std::size_t bytes) const {
  return copy_all(process_vm_writev, id, from, theirs, bytes);
}

}  // namespace Irida::Impl
