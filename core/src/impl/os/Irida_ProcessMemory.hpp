#pragma once

// Copies between this process and another, which Linux makes in one step ("cross-memory attach").
// It allows them only where it would allow a debugger, and containers often forbid them.

#include <cstddef>
#include <cstdint>

namespace Irida::Impl {

/// A process as it describes itself to others. Its id may mean another process to them, if they are
/// in another PID namespace, so it also names a word in its memory that no other process has there.
struct Process {
  std::int64_t id;
  const std::uint64_t* token_address;
  std::uint64_t token;

  static Process self();

  /// Whether this really is that process, and can be read. The next two need this.
  bool is_reachable() const;
  /// These return false if Linux refuses. They may then have copied a part.
  bool read(std::byte* to, const std::byte* theirs, std::size_t bytes) const;
  bool write(std::byte* theirs, const std::byte* from, std::size_t bytes) const;
};

}  // namespace Irida::Impl
