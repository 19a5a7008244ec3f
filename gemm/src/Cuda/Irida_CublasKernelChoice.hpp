#pragma once

// Chooses the kernel of cuBLASLt for a product: the fastest that is as accurate as Irida promises,
// and that cannot hang on a shared GPU.

#include <Cuda/Irida_CublasTypes.hpp>

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <span>
#include <tuple>

namespace Irida::Impl::Cublas {

/// What NVIDIA recommends from Hopper on.
inline constexpr std::size_t workspace_bytes = 32 << 20;

/// The largest power of two, up to 256, that divides the matrix's address.
inline std::uint32_t alignment_of(const BlasMatrix& matrix) {
  return 1U << std::countr_zero(address_of(matrix.data) | 256);
}

/// All that the choice of a kernel depends on.
inline auto key_of(const BlasCall& call) {
  const auto of = [](const BlasMatrix& m) {
    return std::tuple(m.rows, m.columns, m.pitch, m.operation, alignment_of(m));
  };
  return std::tuple_cat(of(call.a), of(call.b), of(call.c), std::tuple(call.input, call.output));
}

inline double multiply_adds(const BlasCall& call) {
  return static_cast<double>(call.c.rows) * call.c.columns * call.k;
}

using Candidate = cublasLtMatmulHeuristicResult_t;

/// A cluster of thread blocks starts only when that many neighbouring SMs are free. On a shared
/// GPU, the teams of other ranks can prevent that for ever, while they wait for this product.
inline bool has_clusters(const Candidate& kernel) {
  std::uint16_t shape = 0;
  check_cublas(cublasLtMatmulAlgoConfigGetAttribute(
      &kernel.algo, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, &shape, sizeof shape, nullptr));
  return shape != CUBLASLT_CLUSTER_SHAPE_AUTO && shape != CUBLASLT_CLUSTER_SHAPE_1x1x1;
}

/// cuBLASLt's description of a product, and its best kernel for that.
struct LtProduct {
  cublasLtMatmulDescOpaque_t product{};
  cublasLtMatrixLayoutOpaque_t a = {}, b = {}, c = {};
  std::optional<Candidate> best;
  /// On a shared GPU: cuBLAS has kernels with clusters for it, which cublasGemmEx might pick.
  bool gemm_ex_may_hang = false;

  LtProduct(cublasLtHandle_t handle, const BlasCall& call, std::optional<int> share) {
    check_cublas(cublasLtMatmulDescInit(&product, compute_type(call.input),
                                        data_type(accumulator_of(call.input))));
    set(CUBLASLT_MATMUL_DESC_TRANSA, operation_on(call.a));
    set(CUBLASLT_MATMUL_DESC_TRANSB, operation_on(call.b));
    const auto describe = [](auto& layout, const BlasMatrix& matrix, Precision precision) {
      check_cublas(cublasLtMatrixLayoutInit(&layout, data_type(precision), matrix.rows,
                                            matrix.columns, matrix.pitch));
    };
    describe(a, call.a, call.input);
    describe(b, call.b, call.input);
    describe(c, call.c, call.output);

    Candidates room{};
    const std::span candidates =
        fastest_kernels(handle, call, {room.data(), share ? room.size() : 1});
    if (candidates.empty()) return;
    best = candidates.front();
    if (!share) return;
    gemm_ex_may_hang = std::ranges::any_of(candidates, has_clusters);
    if (has_clusters(*best)) best = best_without_clusters(handle, call, *share, candidates);
  }

 private:
  using Candidates = std::array<Candidate, 64>;

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, Value value) {
    check_cublas(cublasLtMatmulDescSetAttribute(&product, attribute, &value, sizeof value));
  }

  /// As many as fit in `room`, the fastest first by cuBLASLt's estimate.
  std::span<Candidate> fastest_kernels(cublasLtHandle_t handle, const BlasCall& call,
                                       std::span<Candidate> room) {
    cublasLtMatmulPreferenceOpaque_t limits{};
    check_cublas(cublasLtMatmulPreferenceInit(&limits));
    const auto limit = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check_cublas(cublasLtMatmulPreferenceSetAttribute(&limits, attribute, &value, sizeof value));
    };
    limit(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace_bytes});
    if (call.output != accumulator_of(call.input)) {
      limit(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
            std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    }
    // Gauss's product of three real multiplications (3M) adds real to imaginary parts first, and so
    // loses an imaginary part that is much the smaller.
    limit(CUBLASLT_MATMUL_PREF_IMPL_MASK, ~std::uint64_t{CUBLASLT_NUMERICAL_IMPL_FLAGS_GAUSSIAN});
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(call.a));
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(call.b));
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(call.c));
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(call.c));
    int found = 0;
    const cublasStatus_t search =
        cublasLtMatmulAlgoGetHeuristic(handle, &product, &a, &b, &c, &c, &limits,
                                       static_cast<int>(room.size()), room.data(), &found);
    return room.first(search == CUBLAS_STATUS_SUCCESS ? found : 0);
  }

  /// To fill the GPU with a small product, cuBLASLt takes small tiles, and relies on clusters to
  /// share their loads. Without clusters, the larger tiles for this rank's `share` of the SMs are
  /// faster. A large product stays free to use the SMs that other ranks leave idle.
  Candidate best_without_clusters(cublasLtHandle_t handle, const BlasCall& call, int share,
                                  std::span<Candidate> for_all_sms) {
    if (multiply_adds(call) < 0x1p31) {
      set(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, std::int32_t{share});
      Candidates room{};
      for (Candidate& kernel : fastest_kernels(handle, call, room)) {
        if (drop_clusters(handle, kernel)) return kernel;
      }
      constexpr std::int32_t all_sms = 0;
      set(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, all_sms);
    }
    for (Candidate& kernel : for_all_sms) {
      if (drop_clusters(handle, kernel)) return kernel;
    }
    throw Error(
        "cuBLAS has no kernel for this product that is safe on a shared GPU; set "
        "GemmConfig::multiplier to Own");
  }

  /// Returns false if the kernel cannot do without them.
  bool drop_clusters(cublasLtHandle_t handle, Candidate& kernel) {
    if (!has_clusters(kernel)) return true;
    const std::uint16_t shape = CUBLASLT_CLUSTER_SHAPE_1x1x1;
    check_cublas(cublasLtMatmulAlgoConfigSetAttribute(
        &kernel.algo, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, &shape, sizeof shape));
    Candidate needs{};
    return cublasLtMatmulAlgoCheck(handle, &product, &a, &b, &c, &c, &kernel.algo, &needs) ==
               CUBLAS_STATUS_SUCCESS &&
           needs.workspaceSize <= workspace_bytes;
  }
};

}  // namespace Irida::Impl::Cublas
