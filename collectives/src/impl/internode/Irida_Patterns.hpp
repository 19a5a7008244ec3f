#pragma once

// The ways in which the groups of a collective move its parts, written as steps of a Transport.
//
// Long parts go straight to their receivers, so each byte crosses the network once. Short ones are
// *relayed*: they are bundled, and passed on by other groups, which takes O(log groups) messages.
// Nothing is combined on the way, so the choice changes no bit of a result.

#include <impl/internode/Irida_Network.hpp>
#include <impl/internode/Irida_Transport.hpp>

#include <cstdint>

namespace Irida::Impl {

/// The part that goes to a group, or the room for the one that comes from it. It may be empty, if
/// the other end knows that.
using PartOf = FunctionRef<Bytes(int group)>;

/// None of these moves a group's own part, and each leaves its last round open.
class Patterns {
 public:
  /// Whether it pays to relay parts of this size.
  static bool are_short(int groups, std::int64_t part_bytes) {
    return groups > mpi_direct_groups && part_bytes < mpi_direct_bytes;
  }
  static std::int64_t scratch_bytes(int groups, std::int64_t part_bytes) {
    return 3 * part_bytes * groups;
  }

  /// It relays if it has `scratch`, of scratch_bytes(). All parts must then be in host memory. No
  /// part has more than `part_bytes`.
  Patterns(Transport& transport, const Groups& groups, std::int64_t part_bytes, std::byte* scratch)
      : m_transport(transport), m_groups(groups), m_part_bytes(part_bytes), m_scratch(scratch) {}

  /// Never relays.
  void exchange_directly(PartOf sent, PartOf received) const;

  void all_to_all(PartOf sent, PartOf received) const;
  void all_gather(Bytes mine, PartOf received) const;
  /// In these two, only the root is asked for its parts, and it does not use `mine`.
  void gather(int root, Bytes mine, PartOf received) const;
  void scatter(int root, PartOf sent, Bytes mine) const;
  /// Down a binomial tree. It needs no scratch memory.
  void broadcast(int root, Bytes data) const;

 private:
  /// The group that is `distance` ahead of this one. It is above -size().
  int ahead(std::int64_t distance) const {
    return static_cast<int>((m_groups.mine + size() + distance) % size());
  }
  int rank_ahead(std::int64_t distance) const { return m_groups.rank_in(ahead(distance)); }
  std::int64_t size() const { return m_groups.count(); }

  /// `count` slots of the scratch memory, each of which holds one part.
  Bytes slots(std::int64_t first, std::int64_t count) const {
    return {m_scratch + first * m_part_bytes, static_cast<std::size_t>(count * m_part_bytes)};
  }
  void store(std::int64_t slot, Bytes part) const {
    m_transport.copy(slots(slot, 1).first(part.size()), part.data());
  }
  void load(Bytes part, std::int64_t slot) const { m_transport.copy(part, slots(slot, 1).data()); }

  /// This group's place in the binomial tree of `root`. Its subtree is the `extent` groups from
  /// itself on, its children are the powers of two ahead, and its parent is `to_parent` behind.
  struct Branch {
    std::int64_t extent;
    std::int64_t to_parent;  ///< 0 at the root
  };
  Branch branch_under(int root) const;

  Transport& m_transport;
  const Groups& m_groups;
  std::int64_t m_part_bytes;
  std::byte* m_scratch;
};

}  // namespace Irida::Impl
