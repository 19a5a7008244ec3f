#pragma once

// What distinguishes the fused operations from each other, and the names of GemmConfig's choices.
// The switches have no default, so an enumerator without a row does not compile.

#include <Irida_GemmConfig.hpp>
#include <impl/dense/Irida_Traits.hpp>

namespace Irida::Impl {

/// The collective that a product is fused with: one for each public function.
enum class Fusion { AllScatter, AllReduce, ReduceScatter, AllGather };

/// What a GEMM kernel does besides multiplying.
enum class KernelTask { SendTiles, SumTiles, SumAndScatterTiles, GatherA, MultiplyOnly };

struct FusionTraits {
  const char* name = nullptr;                   ///< null for a value that is no enumerator
  Collective collective = Collective::Barrier;  ///< what BulkSynchronous calls
  KernelTask task = KernelTask::MultiplyOnly;   ///< what the other patterns' kernels do instead
  bool gathers_a = false;        ///< it communicates A before the product, and not C after it
  bool sums = false;             ///< it adds the ranks' products, and so takes no Transfer
  bool takes_algorithm = false;  ///< any that `collective` supports; otherwise only Auto
};

KOKKOS_FORCEINLINE_FUNCTION constexpr FusionTraits traits_of(Fusion fusion) {
  // clang-format off
  switch (fusion) {
    case Fusion::AllScatter:
      return {.name = "gemm_all_scatter", .collective = Collective::AllGather,
              .task = KernelTask::SendTiles};
    case Fusion::AllReduce:
      return {.name = "gemm_all_reduce", .collective = Collective::AllReduce,
              .task = KernelTask::SumTiles, .sums = true, .takes_algorithm = true};
    case Fusion::ReduceScatter:
      return {.name = "gemm_reduce_scatter", .collective = Collective::ReduceScatter,
              .task = KernelTask::SumAndScatterTiles, .sums = true};
    case Fusion::AllGather:
      return {.name = "all_gather_gemm", .collective = Collective::AllGather,
              .task = KernelTask::GatherA, .gathers_a = true};
  }
  // clang-format on
  return {};
}

/// The name of the function, as in "gemm_all_reduce".
constexpr const char* to_string(Fusion fusion) {
  return traits_of(fusion).name;
}

/// Null for a value that is no enumerator.
constexpr const char* name_of(Overlap overlap) {
  // clang-format off
  switch (overlap) {
    case Overlap::Auto:             return "auto";
    case Overlap::BulkSynchronous:  return "bulk_synchronous";
    case Overlap::ProducerConsumer: return "producer_consumer";
    case Overlap::FusedSequential:  return "fused_sequential";
    case Overlap::TeamSpecialized:  return "team_specialized";
  }
  // clang-format on
  return nullptr;
}

/// Null for a value that is no enumerator.
constexpr const char* name_of(Transfer transfer) {
  // clang-format off
  switch (transfer) {
    case Transfer::Auto: return "auto";
    case Transfer::Pull: return "pull";
    case Transfer::Push: return "push";
  }
  // clang-format on
  return nullptr;
}

/// Null for a value that is no enumerator.
constexpr const char* name_of(Experimental::Multiplier multiplier) {
  // clang-format off
  switch (multiplier) {
    case Experimental::Multiplier::Auto:   return "auto";
    case Experimental::Multiplier::Vendor: return "vendor";
    case Experimental::Multiplier::Own:    return "own";
  }
  // clang-format on
  return nullptr;
}

template <class Enum>
constexpr bool is_named(Enum value) {
  return name_of(value) != nullptr;
}

inline constexpr auto all_fusions = enumerators<Fusion, is_in_table<Fusion>>;
inline constexpr auto all_overlaps = enumerators<Overlap, is_named<Overlap>>;
inline constexpr auto all_transfers = enumerators<Transfer, is_named<Transfer>>;

}  // namespace Irida::Impl
