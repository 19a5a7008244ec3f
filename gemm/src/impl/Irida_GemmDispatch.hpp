#pragma once

// The part of a fused GEMM that is compiled with the caller's code. The matrix kernels are in the
// library, where they can be built with flags of their own.

#include <Irida_Reductions.hpp>
#include <Irida_Transposed.hpp>
#include <impl/Irida_ElementTypes.hpp>
#include <impl/Irida_GemmTraits.hpp>
#include <impl/Irida_Matrix.hpp>

namespace Irida::Impl {

/// One of the caller's matrices, already transposed if it is to be, and its label for errors.
struct GemmArgument : Matrix {
  LazyLabel label;
  bool is_transposed = false;
  bool conjugates = false;  ///< never for real elements
};

template <class Operand>
GemmArgument argument_of(const Operand& operand) {
  Matrix matrix = strided_array_of<2>(operand.view);
  if (Operand::transposes && matrix.used == 2) matrix = transposed(matrix);
  return {matrix, label_of(operand.view), Operand::transposes,
          Operand::conjugates && is_complex<typename OperandView<Operand>::non_const_value_type>};
}

/// A call's arguments with their types erased.
struct GemmRequest {
  Fusion fusion;
  Precision precision;  ///< of A and B
  Precision output;     ///< of C
  GemmArgument c;
  GemmArgument a;
  GemmArgument b;
  int dim;
  double alpha;
  double beta;
  GemmConfig config;
  std::string_view type;  ///< the name of C's element type
  int host_teams;         ///< how many can run at once, if the instance is on the host
  /// The collective of BulkSynchronous, for the operations that sum.
  void (*reduce)(ContextState&, const Instance&, CallRequest&, CallNames&, const Sum&) = nullptr;
  /// Applies beta and the epilogue to C, given a copy of what it held. Empty if there are neither.
  FunctionRef<void(const Matrix& old_c)> finish = {};
};

GemmConfig run_gemm(ContextState& state, const Instance& instance, const GemmRequest& request);

/// Applies beta and the epilogue. Each team takes whole lines of C.
template <class Output, class Accumulator, class Epilogue>
struct FinishKernel {
  Matrix c;  ///< its rows, and those of `old_c`, are the lines
  Matrix old_c;
  bool is_transposed;  ///< the lines are the columns of the caller's C
  RealOf<Accumulator> beta;
  Epilogue epilogue;

  KOKKOS_FORCEINLINE_FUNCTION void finish(std::int64_t line, std::int64_t at) const {
    auto value = static_cast<Accumulator>(element_at<Output>(c, line, at));
    if (beta != 0) value += beta * static_cast<Accumulator>(element_at<Output>(old_c, line, at));
    if constexpr (!std::is_same_v<Epilogue, NoEpilogue>)
      value = static_cast<Accumulator>(
          epilogue(value, is_transposed ? at : line, is_transposed ? line : at));
    element_at<Output>(c, line, at) = static_cast<Output>(value);
  }

  template <class Member>
  KOKKOS_FUNCTION void operator()(const Member& team) const {
    for (std::int64_t line = team.league_rank(); line < c.extent[0]; line += team.league_size())
      Kokkos::parallel_for(Kokkos::TeamVectorRange(team, c.extent[1]),
                           [&](std::int64_t at) { finish(line, at); });
  }

  void run_on_host(int team, int teams) const {
    const Range lines = run_of({team, teams}, c.extent[0]);
    for (std::int64_t line = lines.first; line < lines.last; ++line) {
      for (std::int64_t at = 0; at < c.extent[1]; ++at) finish(line, at);
    }
  }
};

template <class Output, class Accumulator, class ExecutionSpace, class Epilogue>
void finish_product(const ExecutionSpace& exec, const Matrix& c, const Matrix& old_c,
                    const Update<Epilogue>& update) {
  constexpr std::int64_t max_teams = 1 << 16;

  const Order order = c.natural_order();
  const FinishKernel<Output, Accumulator, Epilogue> kernel{
      by_lines(c, order), by_lines(old_c, order), order == Order::FirstFastest,
      static_cast<RealOf<Accumulator>>(update.beta), update.epilogue};
  const auto teams = static_cast<int>(min(kernel.c.extent[0], max_teams));
  if constexpr (ExecutionBackend<ExecutionSpace>::is_gpu) {
    constexpr auto hint = Kokkos::Experimental::WorkItemProperty::HintLightWeight;
    const Kokkos::TeamPolicy policy(exec, teams, Kokkos::AUTO);
    Kokkos::parallel_for("Irida::gemm::finish", Kokkos::Experimental::require(policy, hint),
                         kernel);
  } else {
    launch_host_teams(exec, "Irida::gemm::finish", teams,
                      [&](int team, int count) { kernel.run_on_host(team, count); });
  }
}

template <class View>
concept MayBeMatrix = rank_bound<View> == 2 || !HasStaticRank<View>;

template <Fusion Kind, class ExecutionSpace, class MemorySpace, class GivenC, class GivenA,
          class GivenB, class Epilogue>
GemmConfig gemm(const ExecutionSpace& exec, const Context<MemorySpace>& ctx, const GivenC& c,
                const GivenA& a, const GivenB& b, int dim, const Update<Epilogue>& update,
                const GemmConfig& config) {
  using C = OperandView<decltype(as_operand(c))>;
  using A = OperandView<decltype(as_operand(a))>;
  using B = OperandView<decltype(as_operand(b))>;
  using Input = typename A::non_const_value_type;
  using Output = typename C::value_type;
  static_assert(MayBeMatrix<C> && MayBeMatrix<A> && MayBeMatrix<B>,
                "Irida: a GEMM takes views of rank 2");
  static_assert(GemmElement<Input>,
                "Irida: a GEMM takes half_t, bhalf_t, float, double, a Kokkos::complex of float or "
                "double, fp8_e4m3 or fp8_e5m2");
  static_assert(std::is_same_v<typename B::non_const_value_type, Input>,
                "Irida: A and B must have the same element type");
  static_assert(TypesOf<Input>::template has_output<Output>,
                "Irida: C must be writable, and have the element type of A and B; or float if that "
                "has 16 bits; or half_t, bhalf_t or float if it has 8");
  static_assert(!decltype(as_operand(c))::conjugates || !is_complex<Output>,
                "Irida: C cannot be an adjoint; swap A and B, and take their adjoints");
  require_access<ExecutionSpace, MemorySpace, typename C::memory_space, typename A::memory_space,
                 typename B::memory_space>();
  constexpr bool on_gpu = ExecutionBackend<ExecutionSpace>::is_gpu;

  GemmRequest request{.fusion = Kind,
                      .precision = precision_of<Input>,
                      .output = precision_of<Output>,
                      .c = argument_of(as_operand(c)),
                      .a = argument_of(as_operand(a)),
                      .b = argument_of(as_operand(b)),
                      .dim = dim,
                      .alpha = update.alpha,
                      .beta = update.beta,
                      .config = config,
                      .type = name_of_type<Output>,
                      .host_teams = host_teams_of(exec)};
  if constexpr (traits_of(Kind).sums)
    request.reduce = &run_reduction<traits_of(Kind).collective, on_gpu, Output, Sum>;
  const auto finish = [&](const Matrix& old_c) {
    finish_product<Output, typename TypesOf<Input>::Accumulator>(exec, request.c, old_c, update);
  };
  if (update.beta != 0 || !std::is_same_v<Epilogue, NoEpilogue>) request.finish = finish;
  return run_gemm(ctx.impl_state(), instance_of(exec), request);
}

}  // namespace Irida::Impl
