// A cable with a delay, for kernels without netem. It makes the network devices "one" and "two",
// and hands each packet from either to the other after the delay. It runs until it is killed.
//
// Usage: irida_perf_delay_line MICROSECONDS

#include <impl/os/Irida_Ticker.hpp>

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <string_view>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

struct Packet {
  Clock::time_point due;
  int device;
  std::vector<char> bytes;
};

int make_device(std::string_view name) {
  const int device = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
  ifreq request{};
  request.ifr_flags = IFF_TUN | IFF_NO_PI;
  name.copy(&request.ifr_name[0], IFNAMSIZ - 1);
  if (device >= 0 && ioctl(device, TUNSETIFF, &request) == 0) return device;
  std::perror("irida_perf_delay_line: /dev/net/tun");
  std::exit(1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("Usage: irida_perf_delay_line MICROSECONDS\n", stderr);
    return 2;
  }
  const std::chrono::microseconds delay(std::strtol(argv[1], nullptr, 10));
  // Busy ranks must not add to the delay.
  Irida::Impl::ask_for_short_time_slices();
  prctl(PR_SET_TIMERSLACK, 1);
  std::array<pollfd, 2> ends{{{make_device("one"), POLLIN, 0}, {make_device("two"), POLLIN, 0}}};
  std::deque<Packet> on_the_way;
  std::vector<char> buffer(1 << 16);
  for (;;) {
    for (std::size_t end = 0; end < 2; ++end) {
      for (ssize_t bytes = 0; (bytes = read(ends[end].fd, buffer.data(), buffer.size())) > 0;)
        on_the_way.push_back(
            {Clock::now() + delay, ends[1 - end].fd, {buffer.begin(), buffer.begin() + bytes}});
    }
    for (; !on_the_way.empty() && on_the_way.front().due <= Clock::now(); on_the_way.pop_front()) {
      const Packet& packet = on_the_way.front();
      // A device that is not up yet drops the packet, as a cable would.
      [[maybe_unused]] const ssize_t written =
          write(packet.device, packet.bytes.data(), packet.bytes.size());
    }
    const std::chrono::nanoseconds left =
        on_the_way.empty() ? std::chrono::seconds(1) : on_the_way.front().due - Clock::now();
    const timespec limit{left.count() / 1'000'000'000, left.count() % 1'000'000'000};
    if (left.count() > 0) ppoll(ends.data(), ends.size(), &limit, nullptr);
  }
}
