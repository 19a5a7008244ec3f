#pragma once

// The arguments of a dense collective with their types erased, and the rules that they must keep.
// Team calls check them inside a kernel, which cannot throw, so the checks return a Verdict. A
// host-level call turns that into an InvalidArgument, and a team posts it on the status page.

#include <Irida_CollectiveConfig.hpp>
#include <impl/copy/Irida_StridedCopy.hpp>
#include <impl/dense/Irida_Traits.hpp>
#include <impl/util/Irida_Identity.hpp>

#include <cstdint>
#include <type_traits>

namespace Irida::Impl {

template <int MaxRank>
struct Request {
  Collective collective;
  StridedArray<MaxRank> out;
  StridedArray<MaxRank> in;
  int dim = 0;
  int root = 0;
  CollectiveConfig config = {};
  std::uint64_t types = 0;  ///< a hash of the element type and the operation

  // If it reduces:
  std::uint64_t operation = 0;         ///< its operation_identity()
  std::int64_t accumulator_bytes = 0;  ///< the size of one partial result
  bool accumulator_is_atomic = false;
  bool may_throw = false;
  bool commutes = false;  ///< the operation is known to allow the ranks in any order

  KOKKOS_FORCEINLINE_FUNCTION bool has_in(int rank) const {
    return !traits_of(collective).from_root || rank == root;
  }
  KOKKOS_FORCEINLINE_FUNCTION bool has_out(int rank) const {
    if (traits_of(collective).one_view) return rank != root;
    return !traits_of(collective).to_root || rank == root;
  }
};

/// A view that has one dimension fewer than the other is a block of extent 1 along `dim`. So a
/// scalar can be gathered into a vector, or a vector into a matrix.
template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION void match_ranks(Request<MaxRank>& request) {
  const CollectiveTraits traits = traits_of(request.collective);
  // A DynRankView that only the root needs may be default-constructed, which gives it rank 0.
  const auto make_up = [&](StridedArray<MaxRank>& absent, const StridedArray<MaxRank>& other) {
    if (absent.used != 0 || absent.data != nullptr) return;
    const int rank = max(other.used, traits.is_split() ? 1 : 0);
    while (absent.used < rank) insert_dimension(absent, 0);
  };
  if (traits.to_root) make_up(request.out, request.in);
  if (traits.from_root) make_up(request.in, request.out);

  const auto extend = [&](StridedArray<MaxRank>& view, int rank) {
    if (view.used + 1 == rank) insert_dimension(view, min(max(request.dim, 0), view.used));
  };
  extend(request.in, request.out.used);
  extend(request.out, request.in.used);
}

template <int MaxRank, class Out, class In>
KOKKOS_FORCEINLINE_FUNCTION Request<MaxRank> make_request(Collective collective, const Out& out,
                                                          const In& in, int dim, int root,
                                                          const CollectiveConfig& config) {
  using Element = typename In::non_const_value_type;
  static_assert(std::is_same_v<typename Out::value_type, Element>,
                "Irida: the output must be writable and have the input's element type");
  constexpr bool is_dynamic = !HasStaticRank<Out> || !HasStaticRank<In>;
  constexpr int difference = rank_bound<Out> - rank_bound<In>;
  static_assert(is_dynamic || (difference >= -1 && difference <= 1),
                "Irida: the ranks of the output and the input may differ by at most one");
  Request<MaxRank> request{.collective = collective,
                           .out = strided_array_of<MaxRank>(out),
                           .in = strided_array_of<MaxRank>(in),
                           .dim = dim,
                           .root = root,
                           .config = config,
                           .types = type_hash<Element>};
  if constexpr (is_dynamic || difference != 0) match_ranks(request);
  return request;
}

/// `count` elements that follow each other in memory.
template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION StridedArray<MaxRank> flat_array(std::byte* data,
                                                             std::int64_t element_bytes,
                                                             std::int64_t count) {
  return {data, element_bytes, 1, {count}, {element_bytes}};
}

enum class Problem {
  None,
  Root,         ///< the root is not a rank
  Ranks,        ///< the views have different numbers of dimensions
  Unallocated,  ///< a view has elements but no memory
  Dimension,    ///< `dim` is not a dimension of the views
  Algorithm,    ///< the collective does not have the algorithm
  Config,       ///< another member of the CollectiveConfig is out of range
  NoAtomics,    ///< the algorithm needs atomics that the peers' links lack
  AtomicType,   ///< the element is too large for Algorithm::Atomic
  Indivisible,  ///< the extent `seen` along `dim` is not a multiple of the number of ranks
  Extents       ///< the output has the extent `seen` where it needs `expected`
};

struct Verdict {
  Problem problem = Problem::None;
  std::int64_t expected = 0;
  std::int64_t seen = 0;
};

KOKKOS_FORCEINLINE_FUNCTION constexpr Problem check_config(Collective collective,
                                                           const CollectiveConfig& config) {
  if (!supports(collective, config.algorithm)) return Problem::Algorithm;
  const bool valid =
      config.teams >= 0 && config.rings >= 1 && static_cast<std::int64_t>(config.tile_bytes) >= 0 &&
      (config.ownership == Ownership::Block || config.ownership == Ownership::Strided);
  return valid ? Problem::None : Problem::Config;
}

/// Everything that one rank can check by itself, except for overlap.
template <int MaxRank>
KOKKOS_FORCEINLINE_FUNCTION Verdict check_request(const Request<MaxRank>& request, int rank,
                                                  int size, bool has_atomics) {
  const CollectiveTraits traits = traits_of(request.collective);
  const AlgorithmTraits algorithm = traits_of(request.config.algorithm);
  if (const Problem problem = check_config(request.collective, request.config);
      problem != Problem::None) {
    return {problem};
  }
  if (algorithm.needs_atomics && !has_atomics) return {Problem::NoAtomics};
  if (algorithm.needs_atomic_element && !request.accumulator_is_atomic)
    return {Problem::AtomicType};
  if (request.root < 0 || request.root >= size) return {Problem::Root};
  if (request.in.rank() != request.out.rank()) return {Problem::Ranks};
  const bool lacks_memory = (request.has_in(rank) && request.in.is_unallocated()) ||
                            (request.has_out(rank) && request.out.is_unallocated());
  if (traits.has_views && lacks_memory) return {Problem::Unallocated};
  if (traits.is_split() && (request.dim < 0 || request.dim >= request.in.rank())) {
    return {Problem::Dimension};
  }
  if (!request.has_in(rank) || !request.has_out(rank)) return {};

  Verdict verdict;
  for (int d = 0; d < request.in.rank(); ++d) {
    std::int64_t expected = request.in.extent[d];
    if (d == request.dim) {
      if (traits.uneven) continue;
      if (traits.split_in && expected % size != 0)
        verdict = {Problem::Indivisible, round_up<std::int64_t>(expected, size), expected};
      if (traits.split_in && !traits.split_out) expected /= size;
      if (traits.split_out && !traits.split_in) expected *= size;
    }
    if (verdict.problem == Problem::None && request.out.extent[d] != expected) {
      verdict = {Problem::Extents, expected, request.out.extent[d]};
    }
  }
  return verdict;
}

}  // namespace Irida::Impl
