#include <impl/os/Irida_Descriptor.hpp>

#include <Irida_Error.hpp>

#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

namespace Irida::Impl {
namespace {

/// The path starts with a zero byte, which puts it in the abstract namespace: it has no file.
sockaddr_un socket_address(const DescriptorSocket::Name& name) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  std::ranges::copy(name, &address.sun_path[1]);
  return address;
}

/// A datagram without data, with room for one descriptor.
struct Datagram {
  Datagram() {
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  Datagram(const Datagram&) = delete;
  Datagram& operator=(const Datagram&) = delete;

  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

void throw_system(const std::string& call, int code) {
  const std::string message = call + ": " + std::generic_category().message(code);
  if (code == ENOMEM || code == ENOSPC || code == EFBIG) throw OutOfMemory(message);
  throw Error(code == EMFILE ? message + " (raise `ulimit -n`)" : message);
}

Descriptor::Descriptor(int number, const char* call) : m_number(number) {
  if (number >= 0) return;
  const int code = errno;
  throw_system(call, code);
}

Descriptor::Descriptor(Descriptor&& other) noexcept : m_number(std::exchange(other.m_number, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(m_number, other.m_number);
  return *this;
}

Descriptor::~Descriptor() {
  if (m_number >= 0) close(m_number);
}

// The name is random, so that no other process can guess it. One that took the same name in the
// sender's network namespace would receive the descriptor.
DescriptorSocket::DescriptorSocket()
    : m_socket(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket") {
  if (getrandom(m_name.data(), m_name.size(), 0) < 0) throw_system("getrandom", errno);
  for (char& letter : m_name) letter = static_cast<char>('a' + (letter & 15));
  const sockaddr_un address = socket_address(m_name);
  if (bind(m_socket.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    throw_system("bind", errno);
}

void DescriptorSocket::send(const Name& to, const Descriptor& file) const {
  sockaddr_un address = socket_address(to);
  Datagram datagram;
  datagram.header.msg_name = &address;
  datagram.header.msg_namelen = sizeof address;
  cmsghdr* rights = CMSG_FIRSTHDR(&datagram.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  const int number = file.number();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  if (sendmsg(m_socket.number(), &datagram.header, 0) < 0) throw_system("sendmsg", errno);
}

Descriptor DescriptorSocket::receive() const {
  Datagram datagram;
  if (recvmsg(m_socket.number(), &datagram.header, MSG_CMSG_CLOEXEC) < 0)
    throw_system("recvmsg", errno);
  // Linux drops a descriptor for which this process has no room.
  const cmsghdr* rights = CMSG_FIRSTHDR(&datagram.header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) throw_system("recvmsg", EMFILE);
  int number = -1;
  std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  return {number, "recvmsg"};
}

}  // namespace Irida::Impl
