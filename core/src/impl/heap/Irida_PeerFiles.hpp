#pragma once

#include <impl/mpi/Irida_PeerGroup.hpp>
#include <impl/os/Irida_SharedMemory.hpp>

#include <vector>

namespace Irida::Impl {

/// The shared memory that each of a rank's peers offers it.
///
/// A peer's descriptor is opened through /proc, which needs no help from that peer. Where /proc is
/// closed, as between containers, the peers pass each other their descriptors over Unix sockets.
class PeerFiles {
 public:
  /// Collective over `comm`; fails on all ranks or on none. `mine` is null if this rank offers
  /// none.
  PeerFiles(Communicator& comm, const PeerGroup& peers, const SharedMemory* mine);

  /// Maps the offer of the peer at `index`. Once for each peer.
  SharedMemory open(std::size_t index, std::size_t bytes);

 private:
  struct Offer {
    bool exists;
    MemoryHandle handle;
  };

  void pass_descriptors(Communicator& comm, const PeerGroup& peers, const SharedMemory* mine,
                        int largest_group);

  std::vector<Offer> m_offers;
  std::vector<Descriptor> m_passed;
};

}  // namespace Irida::Impl
