#pragma once

// What distinguishes the dense collectives from each other, and their algorithms. All other code
// asks these two tables. Their switches have no default, so an enumerator without a row does not
// compile.

#include <Irida_CollectiveConfig.hpp>
#include <impl/runtime/Irida_Enumerators.hpp>

#include <Kokkos_Macros.hpp>

#include <cstdint>

namespace Irida::Impl {

/// Whether senders write into the receivers' outputs, if no rank stages anything. Otherwise the
/// receivers read the senders' inputs.
enum class Push : std::uint8_t { Never, IfFaster, Always };

/// Whether a rank's result combines only the ranks before it, with or without itself.
enum class Scan : std::uint8_t { No, Inclusive, Exclusive };

/// How the groups of peers exchange a tile through MPI. Reductions combine in the groups' order.
enum class LeaderScheme : std::uint8_t {
  Move,               ///< each part goes to the group that needs it
  Broadcast,          ///< down a tree; this replaces the next for a short message
  BroadcastInShares,  ///< the root sends each group a share, which that group sends to the others
  Reduce,             ///< each group receives the others' inputs for its output, and combines them;
                      ///< this replaces the next for a short message
  ReduceInShares      ///< each group combines one share, and sends it to the groups that need it
};

/// A split view consists of one block for each rank, along the call's `dim`. All blocks, and the
/// views that are not split, have the same extents.
struct CollectiveTraits {
  const char* name = nullptr;  ///< null for a value that is no enumerator

  // What it does.
  bool has_views = true;
  bool split_in = false;
  bool split_out = false;
  bool uneven = false;     ///< blocks differ in their extent along dimension 0
  bool from_root = false;  ///< only the root has an input
  bool to_root = false;    ///< only the root has an output
  bool one_view = false;   ///< the root's view is the input, and the others' are the outputs
  bool reduces = false;
  Scan scan = Scan::No;
  /// A call in place writes over input that other ranks still need, so that input must be staged.
  bool overwrites_input = false;

  // How it is carried out.
  bool has_two_shot = false;
  bool has_partial_results = false;  ///< it takes the algorithms that pass partial results
  Push push = Push::Never;
  /// Less goes through MPI if the peers first combine, or afterwards share, their data.
  bool pools_peers = false;
  LeaderScheme leader_scheme = LeaderScheme::Move;

  /// Whether rank `from` contributes to the output of rank `to`.
  KOKKOS_FORCEINLINE_FUNCTION bool sends(int from, int to, int root) const {
    if (scan != Scan::No) return from < contributors(to, 0);
    return from_root ? from == root : !to_root || to == root;
  }
  /// A reduction's output on `rank` combines the ranks from 0 to one less than this.
  KOKKOS_FORCEINLINE_FUNCTION int contributors(int rank, int size) const {
    if (scan == Scan::No) return size;
    return scan == Scan::Inclusive ? rank + 1 : rank;
  }
  /// Whether no other rank's output needs the input of `rank`.
  KOKKOS_FORCEINLINE_FUNCTION bool keeps_input_to_itself(int rank, int root, int size) const {
    return scan != Scan::No ? rank == size - 1 : to_root && rank == root;
  }
  KOKKOS_FORCEINLINE_FUNCTION bool is_split() const { return split_in || split_out; }
};

KOKKOS_FORCEINLINE_FUNCTION constexpr CollectiveTraits traits_of(Collective collective) {
  // clang-format off
  switch (collective) {
    case Collective::Barrier:
      return {.name = "barrier", .has_views = false};
    case Collective::AllReduce:
      return {.name = "all_reduce", .reduces = true, .overwrites_input = true,
              .has_two_shot = true, .has_partial_results = true,
              .pools_peers = true, .leader_scheme = LeaderScheme::ReduceInShares};
    case Collective::Reduce:
      return {.name = "reduce", .to_root = true, .reduces = true, .has_two_shot = true,
              .pools_peers = true, .leader_scheme = LeaderScheme::ReduceInShares};
    case Collective::ReduceScatter:
      return {.name = "reduce_scatter", .split_in = true, .reduces = true,
              .pools_peers = true, .leader_scheme = LeaderScheme::Reduce};
    case Collective::AllGather:
      return {.name = "all_gather", .split_out = true, .push = Push::IfFaster, .pools_peers = true};
    case Collective::AllToAll:
      return {.name = "all_to_all", .split_in = true, .split_out = true, .overwrites_input = true,
              .push = Push::IfFaster};
    case Collective::AllToAllV:
      return {.name = "all_to_all_v", .split_in = true, .split_out = true, .uneven = true};
    case Collective::Broadcast:
      return {.name = "broadcast", .from_root = true, .one_view = true, .has_two_shot = true,
              .pools_peers = true, .leader_scheme = LeaderScheme::BroadcastInShares};
    case Collective::Gather:  // without a push, the root would do all of the copying
      return {.name = "gather", .split_out = true, .to_root = true, .push = Push::Always};
    case Collective::Scatter:
      return {.name = "scatter", .split_in = true, .from_root = true};
    case Collective::InclusiveScan:
      return {.name = "inclusive_scan", .reduces = true, .scan = Scan::Inclusive,
              .overwrites_input = true, .leader_scheme = LeaderScheme::Reduce};
    case Collective::ExclusiveScan:
      return {.name = "exclusive_scan", .reduces = true, .scan = Scan::Exclusive,
              .overwrites_input = true, .leader_scheme = LeaderScheme::Reduce};
    case Collective::AllGatherV:
      return {.name = "all_gather_v", .split_out = true, .uneven = true};
    case Collective::GatherV:
      return {.name = "gather_v", .split_out = true, .uneven = true, .to_root = true};
    case Collective::ScatterV:
      return {.name = "scatter_v", .split_in = true, .uneven = true, .from_root = true};
  }
  // clang-format on
  return {};
}

struct AlgorithmTraits {
  const char* name = nullptr;  ///< null for a value that is no enumerator
  /// Each rank makes a share of the result from all inputs, and writes it to all outputs.
  bool two_shot = false;
  /// Ranks hand each other partial results, and none touches another's input or output.
  bool passes_partial_results = false;
  bool needs_atomics = false;         ///< between the peers
  bool needs_atomic_element = false;  ///< a partial result must fit in one atomic word
};

KOKKOS_FORCEINLINE_FUNCTION constexpr AlgorithmTraits traits_of(Algorithm algorithm) {
  // clang-format off
  switch (algorithm) {
    case Algorithm::Auto:     return {.name = "auto"};
    case Algorithm::OneShot:  return {.name = "one_shot"};
    case Algorithm::TwoShot:  return {.name = "two_shot", .two_shot = true};
    case Algorithm::Ring:     return {.name = "ring", .passes_partial_results = true};
    case Algorithm::Atomic:   return {.name = "atomic", .passes_partial_results = true,
                                      .needs_atomics = true, .needs_atomic_element = true};
    case Algorithm::Spinlock: return {.name = "spinlock", .passes_partial_results = true,
                                      .needs_atomics = true};
  }
  // clang-format on
  return {};
}

template <class Enum>
KOKKOS_FORCEINLINE_FUNCTION constexpr bool is_in_table(Enum value) {
  return traits_of(value).name != nullptr;
}

inline constexpr auto all_collectives = enumerators<Collective, is_in_table<Collective>>;
inline constexpr auto all_algorithms = enumerators<Algorithm, is_in_table<Algorithm>>;

KOKKOS_FORCEINLINE_FUNCTION constexpr bool supports(Collective collective, Algorithm algorithm) {
  if (traits_of(algorithm).two_shot) return traits_of(collective).has_two_shot;
  if (traits_of(algorithm).passes_partial_results) return traits_of(collective).has_partial_results;
  return is_in_table(algorithm);
}

}  // namespace Irida::Impl
