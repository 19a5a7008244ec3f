#include <impl/heap/Irida_PeerFiles.hpp>

#include <Irida_Error.hpp>
#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_Text.hpp>

#include <array>
#include <memory>
#include <utility>

namespace Irida::Impl {
namespace {

constexpr const char* making_context = "Irida::Context";

}  // namespace

PeerFiles::PeerFiles(Communicator& comm, const PeerGroup& peers, const SharedMemory* mine)
    : m_offers(peers.gather(mine != nullptr ? Offer{true, mine->handle()} : Offer{})),
      m_passed(m_offers.size()) {
  bool proc_is_closed = false;
  for (int i = 0; i < peers.size(); ++i) {
    const Offer& offer = m_offers[static_cast<std::size_t>(i)];
    if (i != peers.index && offer.exists && !SharedMemory::is_reachable(offer.handle))
      proc_is_closed = true;
  }
  std::array<std::uint64_t, 2> words{proc_is_closed, m_offers.size()};
  comm.all_reduce(words, MPI_MAX, making_context);
  const auto [closed_anywhere, largest_group] = words;
  if (closed_anywhere != 0) pass_descriptors(comm, peers, mine, static_cast<int>(largest_group));
}

// In step s, each rank sends to the peer s places after it. All ranks meet after each half of a
// step, so no call waits, and a socket's short queue never fills.
void PeerFiles::pass_descriptors(Communicator& comm, const PeerGroup& peers,
                                 const SharedMemory* mine, int largest_group) {
  const auto together = [&](const auto& action) {
    comm.fail_together(making_context, [&] {
      try {
        action();
      } catch (const Error& error) {
        throw Error(
            text("the peers' memory can be reached neither through /proc nor through a Unix "
                 "socket (",
                 error.what(),
                 "). Let the ranks of a node share a network "
                 "namespace, or set IRIDA_MAX_PEERS=1 to communicate through MPI alone"));
      }
    });
  };
  std::unique_ptr<DescriptorSocket> socket;
  together([&] { socket = std::make_unique<DescriptorSocket>(); });
  const std::vector<DescriptorSocket::Name> names = peers.gather(socket->name());

  for (int step = 1; step < largest_group; ++step) {
    const bool takes_part = step < peers.size();
    together([&] {
      if (!takes_part || mine == nullptr) return;
      const auto to = static_cast<std::size_t>(wrap(peers.index + step, peers.size()));
      socket->send(names[to], mine->file());
    });
    together([&] {
      if (!takes_part) return;
      const auto from =
          static_cast<std::size_t>(wrap(peers.index + peers.size() - step, peers.size()));
      if (m_offers[from].exists) m_passed[from] = socket->receive();
    });
  }
}

SharedMemory PeerFiles::open(std::size_t index, std::size_t bytes) {
  return SharedMemory::open(m_offers[index].handle, bytes, std::move(m_passed[index]));
}

}  // namespace Irida::Impl
