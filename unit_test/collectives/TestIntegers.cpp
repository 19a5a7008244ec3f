#include <support/Cases.hpp>

using namespace Test;

namespace {

/// From -7 to 7 without 0, so that sums over 8 ranks fit in a byte and products in an int.
template <class T>
std::vector<T> small_values(std::int64_t count, int rank, int round) {
  std::vector<T> values;
  for (const int value : samples<int>(count, rank, round))
    values.push_back(static_cast<T>((1 + value % 7) * (value < 500 ? -1 : 1)));
  return values;
}

}  // namespace

TEST_CASE("integers reduce as in MPI, with every operation") {
  const Context ctx = make_context();
  check_reductions<int>(ctx, Irida::Prod{}, small_values<int>, MPI_INT, MPI_PROD);
  check_reductions<int>(ctx, Irida::Min{}, noisy_values<int>, MPI_INT, MPI_MIN);
  // MPICH 4.0's own MPI_MAX compares unsigned numbers as signed.
  MPI_Op larger = MPI_OP_NULL;
  MPI_Op_create(
      [](void* first, void* second, int* count, MPI_Datatype*) {
        auto* into = static_cast<unsigned*>(second);
        for (int i = 0; i < *count; ++i)
          into[i] = std::max(into[i], static_cast<unsigned*>(first)[i]);
      },
      1, &larger);
  check_reductions<unsigned>(ctx, Irida::Max{}, noisy_values<unsigned>, MPI_UNSIGNED, larger);
  MPI_Op_free(&larger);
  check_reductions<std::int8_t>(ctx, Irida::Sum{}, small_values<std::int8_t>, MPI_INT8_T, MPI_SUM);
  check_reductions<std::uint64_t>(ctx, Irida::Sum{}, noisy_values<std::uint64_t>, MPI_UINT64_T,
                                  MPI_SUM);
  check_reductions<std::uint16_t>(ctx, Irida::BitAnd{}, noisy_values<std::uint16_t>, MPI_UINT16_T,
                                  MPI_BAND);
  check_reductions<std::uint8_t>(ctx, Irida::BitOr{}, noisy_values<std::uint8_t>, MPI_UINT8_T,
                                 MPI_BOR);
  check_reductions<std::int64_t>(ctx, Irida::BitXor{}, noisy_values<std::int64_t>, MPI_INT64_T,
                                 MPI_BXOR);
}

TEST_CASE("integer overflow wraps") {
  STATIC_REQUIRE(!std::is_invocable_v<Irida::BitAnd, float, float>);
  CHECK(Irida::Sum{}(std::numeric_limits<int>::max(), 1) == std::numeric_limits<int>::min());
  CHECK(Irida::Prod{}(std::uint16_t{65535}, std::uint16_t{65535}) == 1);
}
