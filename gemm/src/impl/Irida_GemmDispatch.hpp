#pragma once

// The part of a fused GEMM that is compiled with the caller's code. The matrix kernels are in the
// library, where they can be built with flags of their own.

#include <Irida_GemmConfig.hpp>
#include <Irida_Reductions.hpp>
#include <impl/Irida_ElementTypes.hpp>
#include <impl/Irida_Matrix.hpp>

#include <array>
#include <functional>

namespace Irida::Impl {

enum class Fusion { AllScatter, AllReduce, ReduceScatter, AllGather, None };

/// The name of the function, as in "gemm_all_reduce".
const char* to_string(Fusion fusion);

struct GemmRequest {
  Fusion fusion;
  Precision precision;
  Matrix c;
  Matrix a;
  Matrix b;
  int dim;
  double alpha;
  double beta;
  GemmConfig config;
  std::string_view type;
  std::array<LazyLabel, 3> labels;  ///< of C, A and B
  int threads;                      ///< of a host instance
  /// The instance, if Kokkos Kernels was built for its type.
  const Kokkos::DefaultHostExecutionSpace* default_host = nullptr;
  /// The collective of BulkSynchronous, if it sums.
  void (*reduce)(ContextState&, const Instance&, CallRequest&, CallNames&, const Sum&) = nullptr;
  /// Applies beta and the epilogue to C, given a copy of what it held. Empty if there are neither.
  std::function<void(const Matrix& old)> finish = nullptr;
};

GemmConfig run_gemm(ContextState& state, const Instance& instance, const GemmRequest& request);

template <class T, class Epilogue>
struct FinishKernel {
  Matrix c;  ///< this and `old` by lines
  Matrix old;
  bool flipped;
  SumOf<T> beta;
  Epilogue epilogue;

  template <class Member>
  KOKKOS_FUNCTION void operator()(const Member& team) const {
    for (std::int64_t line = team.league_rank(); line < c.extent[0]; line += team.league_size()) {
      Kokkos::parallel_for(Kokkos::TeamVectorRange(team, c.extent[1]), [&](std::int64_t at) {
        const auto element = [&](const Matrix& m) -> T& {
          return *reinterpret_cast<T*>(m.data + line * m.stride[0] + at * m.stride[1]);
        };
        auto value = static_cast<SumOf<T>>(element(c));
        if (beta != 0) value += beta * static_cast<SumOf<T>>(element(old));
        if constexpr (!std::is_same_v<Epilogue, NoEpilogue>)
          value = static_cast<SumOf<T>>(epilogue(value, flipped ? at : line, flipped ? line : at));
        element(c) = static_cast<T>(value);
      });
    }
  }
};

template <class T, class ExecutionSpace, class Epilogue>
void finish(const ExecutionSpace& exec, const Matrix& c, const Matrix& old,
            const Update<Epilogue>& update) {
  constexpr std::int64_t most_teams = 1 << 16;
  const Order order = c.natural_order();
  const Matrix lines = by_lines(c, order);
  const Kokkos::TeamPolicy policy(exec, static_cast<int>(min(lines.extent[0], most_teams)),
                                  Kokkos::AUTO);
  Kokkos::parallel_for(
      "Irida::gemm::finish",
      Kokkos::Experimental::require(policy,
                                    Kokkos::Experimental::WorkItemProperty::HintLightWeight),
      FinishKernel<T, Epilogue>{lines, by_lines(old, order), order == Order::FirstFastest,
                                static_cast<SumOf<T>>(update.beta), update.epilogue});
}

template <Fusion Kind, class ExecutionSpace, class MemorySpace, class C, class A, class B,
          class Epilogue>
GemmConfig gemm(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const C& c, const A& a,
                const B& b, int dim, const Update<Epilogue>& update, const GemmConfig& config) {
  using T = typename A::non_const_value_type;
  static_assert(C::rank() == 2 && A::rank() == 2 && B::rank() == 2,
                "Irida: a GEMM takes views of rank 2");
  static_assert(GemmElement<T>, "Irida: a GEMM takes half_t, bhalf_t, float or double");
  static_assert(std::is_same_v<typename C::value_type, T> &&
                    std::is_same_v<typename B::non_const_value_type, T>,
                "Irida: C must be writable, and A, B and C must have the same element type");
  require_access<ExecutionSpace, MemorySpace, typename C::memory_space, typename A::memory_space,
                 typename B::memory_space>();
  constexpr bool on_gpu = ExecutionBackend<ExecutionSpace>::is_gpu;
  static constexpr std::string_view type = type_name<T>();

  GemmRequest request{Kind,
                      precision_of<T>,
                      strided_array_of<2>(c),
                      strided_array_of<2>(a),
                      strided_array_of<2>(b),
                      dim,
                      update.alpha,
                      update.beta,
                      config,
                      type,
                      {label_of(c), label_of(a), label_of(b)},
                      exec.concurrency()};
  if constexpr (std::is_same_v<ExecutionSpace, Kokkos::DefaultHostExecutionSpace>)
    request.default_host = &exec;
  if constexpr (Kind == Fusion::AllReduce)
    request.reduce = &run_reduction<Collective::AllReduce, on_gpu, T, Sum>;
  if constexpr (Kind == Fusion::ReduceScatter)
    request.reduce = &run_reduction<Collective::ReduceScatter, on_gpu, T, Sum>;
  if (update.beta != 0 || !std::is_same_v<Epilogue, NoEpilogue>)
    request.finish = [&](const Matrix& old) { finish<T>(exec, request.c, old, update); };
  return run_gemm(ctx.impl_state(), instance_of(exec), request);
}

}  // namespace Irida::Impl
