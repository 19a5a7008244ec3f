#include <impl/heap/Irida_PeerFiles.hpp>

#include <Irida_Error.hpp>
#include <impl/util/Irida_Arithmetic.hpp>
#include <impl/util/Irida_Text.hpp>

#include <array>
#include <memory>
#include <utility>

namespace Irida::Impl {

PeerFiles::PeerFiles(Communicator& comm, const PeerGroup& peers, const SharedMemory* offered)
    : m_offers(peers.gather(offered != nullptr ? Offer{true, offered->handle()} : Offer{})),
      m_passed(m_offers.size()) {
  bool needs_sockets = false;
  for (int i = 0; i < peers.size(); ++i) {
    const Offer& offer = m_offers[static_cast<std::size_t>(i)];
    if (i != peers.index && offer.exists && !SharedMemory::is_reachable(offer.handle))
      needs_sockets = true;
  }
  std::array<std::uint64_t, 2> maxima{needs_sockets, m_offers.size()};
  comm.all_reduce(maxima, MPI_MAX, context_constructor);
  const auto [any_needs_sockets, largest_group] = maxima;
  if (any_needs_sockets != 0)
    pass_descriptors(comm, peers, offered, static_cast<int>(largest_group));
}

// In step s, each rank sends to the peer s places after it, and then receives from the one s places
// before. All ranks synchronise after each send and each receive, so no socket call has to wait,
// and a socket's short queue never fills.
void PeerFiles::pass_descriptors(Communicator& comm, const PeerGroup& peers,
                                 const SharedMemory* offered, int largest_group) {
  const auto run_on_all_ranks = [&](const auto& action) {
    comm.fail_together(context_constructor, [&] {
      try {
        action();
      } catch (const Error& error) {
        throw Error(
            text("the peers' memory can be reached neither through /proc nor through a Unix "
                 "socket (",
                 error.what(),
                 "). Let the ranks of a node share a network namespace, or set IRIDA_MAX_PEERS=1 "
                 "to communicate through MPI alone"));
      }
    });
  };
  std::unique_ptr<DescriptorSocket> socket;
  run_on_all_ranks([&] { socket = std::make_unique<DescriptorSocket>(); });
  const std::vector<DescriptorSocket::Name> names = peers.gather(socket->name());

  for (int step = 1; step < largest_group; ++step) {
    const bool takes_part = step < peers.size();
    run_on_all_ranks([&] {
      if (!takes_part || offered == nullptr) return;
      const auto to = static_cast<std::size_t>(wrap(peers.index + step, peers.size()));
      socket->send(names[to], offered->file());
    });
    run_on_all_ranks([&] {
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
