#pragma once

// File descriptors, and handing them to another process of the same node.

#include <array>
#include <string>

namespace Irida::Impl {

/// Throws OutOfMemory or Error for the `errno` value `code`, which the system call `call` gave.
[[noreturn]] void throw_system(const std::string& call, int code);

/// Owns an open file, or none.
class Descriptor {
 public:
  Descriptor() = default;
  /// Takes what the system call named `call` has just returned, and throws if that failed.
  Descriptor(int number, const char* call);
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  explicit operator bool() const { return m_number >= 0; }
  int number() const { return m_number; }

 private:
  int m_number = -1;
};

/// A Unix datagram socket with a random name and no file, which carries descriptors between the
/// processes of one network namespace. No call blocks, and all throw Error if they fail.
class DescriptorSocket {
 public:
  using Name = std::array<char, 32>;

  DescriptorSocket();

  const Name& name() const { return m_name; }
  void send(const Name& to, const Descriptor& file) const;
  /// Takes the oldest descriptor that has been sent to this socket. There must be one.
  Descriptor receive() const;

 private:
  Descriptor m_socket;
  Name m_name{};
};

}  // namespace Irida::Impl
