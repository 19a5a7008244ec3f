#pragma once

#include <Irida_CollectiveConfig.hpp>

namespace Irida {

/// How a matrix product and its communication share the machine.
enum class Overlap {
  Auto,              ///< one of the others, by shape, back end and link
  BulkSynchronous,   ///< the whole product and the whole collective, one after the other
  ProducerConsumer,  ///< two kernels on two instances, joined by flags
  FusedSequential,   ///< one kernel, in which each team computes and communicates in turn
  TeamSpecialized    ///< one kernel, in which some teams compute and the others communicate
};

/// Who moves the tiles of gemm_all_scatter and all_gather_gemm.
enum class Transfer {
  Auto,  ///< Push for gemm_all_scatter, Pull for all_gather_gemm
  Pull,  ///< each receiver reads the senders' memory
  Push   ///< each sender writes the receivers' memory
};

namespace Experimental {

/// What multiplies in Overlap::BulkSynchronous on a GPU. The other patterns use Irida's own loops.
enum class Multiplier {
  Auto,    ///< the faster of the two; Own if `teams` is limited
  Vendor,  ///< cuBLAS or rocBLAS, wherever it takes the product
  Own      ///< Irida's own loop
};

}  // namespace Experimental

/// All ranks must pass the same values, except for `teams` and `multiplier`. Zero leaves a number
/// to Irida.
struct GemmConfig {
  Overlap overlap = Overlap::Auto;
  Transfer transfer = Transfer::Auto;
  /// For gemm_all_reduce, which takes every algorithm of all_reduce.
  Algorithm algorithm = Algorithm::Auto;
  /// The tile of C. A GPU's tile has a fixed size, and these only choose between wide and tall.
  int tile_rows = 0;
  int tile_columns = 0;
  /// A limit on the number of teams. A kernel whose teams wait for each other never has more of
  /// them than can run at once on every rank.
  int teams = 0;
  /// How many of them only communicate, in ProducerConsumer and TeamSpecialized.
  int communication_teams = 0;
  Experimental::Multiplier multiplier = Experimental::Multiplier::Auto;
};

/// Leaves a value as it is.
struct NoEpilogue {};

/// C(i, j) becomes epilogue(alpha * product(i, j) + beta * C(i, j), i, j). With a beta of zero, C
/// is not read. The epilogue runs in a kernel, on floats where A and B have 16 or 8 bits.
template <class Epilogue = NoEpilogue>
struct Update {
  double alpha = 1;
  double beta = 0;
  Epilogue epilogue{};
};

Update(double) -> Update<>;
Update(double, double) -> Update<>;
template <class Epilogue>
Update(double, double, Epilogue) -> Update<Epilogue>;

/// The name of a pattern. Does not block or throw.
/// \param overlap any value
/// \return a static string, as in "fused_sequential", or "unknown" if it is no enumerator
const char* to_string(Overlap overlap);

/// The name of a kind of transfer. Does not block or throw.
/// \param transfer any value
/// \return a static string, as in "push", or "unknown" if it is no enumerator
const char* to_string(Transfer transfer);

}  // namespace Irida
