#pragma once

// The memory and the tables behind a Halo or an Exchange.

#include <impl/neighbour/Irida_NeighbourPlan.hpp>
#include <impl/neighbour/ghosts/Irida_GhostCalls.hpp>

#include <optional>
#include <string>
#include <vector>

namespace Irida::Impl {

struct LinkCells {
  Cells exports;
  Cells imports;

  std::int64_t longer() const { return std::max(exports.count(), imports.count()); }
};

/// Rank a's n-th link to rank b pairs with b's n-th link to a: the exports of each become the
/// imports of the other. A rank's link to itself pairs with itself.
struct GhostLink {
  int rank;
  LinkCells cells;
  /// For the face of a grid: the axis that it crosses, and its cells in a call along that axis.
  std::optional<int> axis = std::nullopt;
  LinkCells wide_cells = {};

  const LinkCells& largest() const { return axis ? wide_cells : cells; }
};

/// What a plan is made from.
struct GhostLinks {
  FieldShape shape;
  std::span<const FieldView> fields;
  int axes;                           ///< how many there are to make a call along
  Ballot all;                         ///< the ranks' ghost_ballot(), combined
  std::vector<GhostLink> links = {};  ///< sorted by rank
  /// One for each rank in `links`, or none. The plan appends its own words, and takes them off.
  std::vector<Letter> letters = {};
  /// The heap has no room for packets, nor for calls along one axis.
  bool is_minimal = false;
};

/// What a rank with these links would like, in the first round of the setup.
Ballot ghost_ballot(const ContextState& state, const FieldShape& shape,
                    const std::vector<GhostLink>& links);
/// The same for a rank that knows only how many ghosts it has listed.
Ballot ghost_ballot(const ContextState& state, const FieldShape& shape, std::int64_t ghosts);

/// The links that one kind of call uses: all, or those along one axis. The kinds share the peers'
/// inboxes, and the counts of calls.
struct LinkSet {
  Table<Chunk> chunks;
  int remote_chunks = 0;
  std::uint64_t* sent = nullptr;  ///< the counts of those
  std::int64_t cells = 0;         ///< how many a call copies
  Routes routes;
  /// A message through MPI holds its neighbour's links one after the other, each with room for the
  /// largest fields. Only the used part of the last is sent.
  struct LastLink {
    std::int64_t start;  ///< of its cells in the message
    LinkCells cells;
  };
  std::vector<LastLink> last_links;  ///< one for each outgoing message
  Table<ReduceTarget> targets;
  Table<ReduceSource> sources;
};

class GhostPlan : public NeighbourPlan {
 public:
  /// Takes the third round of the setup, and leaves what it has received in the letters.
  GhostPlan(PlanSetup& setup, GhostLinks& links);

  /// Gives the plan the lists that its links refer to. Fields must then reach the largest index.
  void set_indices(std::vector<std::int64_t> indices);

  /// Throws InvalidArgument if there is no such axis, and OutOfMemory if the plan is minimal.
  LinkSet& links_along(std::optional<int> axis);

  /// Points `job` at the tables of `links`, for fields with this hash_of(). The first scatter makes
  /// its own, which may run out of memory.
  void set_tables(GhostJob& job, LinkSet& links, std::uint64_t fields_hash, bool for_gpu);

  const FieldShape& shape() const { return m_shape; }

  /// As in "Irida::Halo::gather_begin".
  const std::string& function(bool scatters, Part part) const {
    const Names& names = scatters ? m_scatter_names : m_gather_names;
    if (part == Part::Whole) return names.whole;
    return part == Part::Begin ? names.begin : names.end;
  }
  const std::string& ready_function() const { return m_ready_name; }

  /// The links of the pending call, and a hash of its fields and operation.
  const LinkSet* pending_links = nullptr;
  std::uint64_t pending_hash = 0;

 private:
  struct Names {
    std::string whole, begin = whole + "_begin", end = whole + "_end";
  };

  void make_reduce_tables(LinkSet& links) const;

  FieldShape m_shape;
  Names m_gather_names, m_scatter_names;
  std::string m_ready_name;
  std::vector<LinkSet> m_sets;  ///< all links, and then those along each axis
  Table<std::int64_t> m_indices;
  std::uint64_t m_fields_hash;
  bool m_is_minimal;
  std::uint64_t* m_sent_in_packets = nullptr;  ///< null if the plan has no room for packets
};

}  // namespace Irida::Impl
