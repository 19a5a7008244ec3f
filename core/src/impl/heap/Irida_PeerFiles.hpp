#pragma once

#include <impl/mpi/Irida_PeerGroup.hpp>
#include <impl/os/Irida_SharedMemory.hpp>

#include <vector>

namespace Irida::Impl {

/// The shared memory that each of a rank's peers offers it.
///
/// A peer's descriptor is opened through /proc, which needs no help from that peer. Where /proc is
/// not accessible, as between containers, the peers pass each other their descriptors over Unix
/// sockets.
class PeerFiles {
 public:
  /// Collective over `comm`; fails on all ranks or on none. `offered` is the memory of this rank,
  /// or null if it has none to offer.
  PeerFiles(Communicator& comm, const PeerGroup& peers, const SharedMemory* offered);

  /// Maps the memory that the peer at `index` offers. It may be called once for each peer.
  SharedMemory open(std::size_t index, std::size_t bytes);

 private:
  struct Offer {
    bool exists;
    MemoryHandle handle;
  };

  void pass_descriptors(Communicator& comm, const PeerGroup& peers, const SharedMemory* offered,
                        int largest_group);

  std::vector<Offer> m_offers;
  std::vector<Descriptor> m_passed;  ///< by index; empty descriptors where /proc is used
};

}  // namespace Irida::Impl
