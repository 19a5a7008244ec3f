#include <collectives/Data.hpp>

#include <collectives/Calls.hpp>

namespace Perf {
namespace {

using Elements = Kokkos::RangePolicy<Exec, Kokkos::IndexType<std::int64_t>>;

/// Small whole numbers, so that every order of combining gives the same result. Only a few ranks
/// give more than 1 to a product.
KOKKOS_INLINE_FUNCTION int value_at(Operation operation, int rank, std::int64_t position,
                                    int round) {
  using Irida::Impl::hash_combine;
  const std::uint64_t bits =
      hash_combine(hash_combine(hash_combine(1, static_cast<std::uint64_t>(rank)),
                                static_cast<std::uint64_t>(position)),
                   static_cast<std::uint64_t>(round)) >>
      20;
  const int magnitude = operation != Operation::Prod ? 1 + static_cast<int>(bits / 2 % 100)
                        : rank < 4                   ? 1 + static_cast<int>(bits / 2 % 3)
                                                     : 1;
  return bits % 2 == 0 ? magnitude : -magnitude;
}

KOKKOS_INLINE_FUNCTION int reduced(Operation operation, int size, std::int64_t position,
                                   int round) {
  int result = value_at(operation, 0, position, round);
  for (int rank = 1; rank < size; ++rank) {
    const int value = value_at(operation, rank, position, round);
    result = operation == Operation::Sum    ? result + value
             : operation == Operation::Prod ? result * value
             : operation == Operation::Min  ? Kokkos::min(result, value)
                                            : Kokkos::max(result, value);
  }
  return result;
}

struct SizeOf {
  std::size_t& bytes;
  template <class T>
  KOKKOS_FUNCTION void operator()(T) const {
    bytes = sizeof(T);
  }
};

struct Store {
  std::byte* data;
  std::int64_t index;
  int value;
  template <class T>
  KOKKOS_FUNCTION void operator()(T) const {
    reinterpret_cast<T*>(data)[index] = static_cast<T>(value);
  }
};

struct CountIfOther {
  const std::byte* data;
  std::int64_t index;
  int value;
  std::int64_t& count;
  template <class T>
  KOKKOS_FUNCTION void operator()(T) const {
    count += reinterpret_cast<const T*>(data)[index] == static_cast<T>(value) ? 0 : 1;
  }
};

}  // namespace

std::size_t bytes_of(Type type) {
  std::size_t bytes = 0;
  with_type(type, SizeOf{bytes});
  return bytes;
}

void fill(const Job& job, int rank, int round) {
  Kokkos::deep_copy(
      Bytes(job.collective == Irida::Collective::Broadcast ? job.in : job.out, job.out_bytes),
      std::byte{0x7F});
  Kokkos::parallel_for(
      "fill", Elements(0, job.in_bytes / job.element_bytes), KOKKOS_LAMBDA(std::int64_t i) {
        with_type(job.type, Store{job.in, i, value_at(job.operation, rank, i, round)});
      });
  Kokkos::fence();
}

void copy(std::byte* to, std::byte* from, std::size_t bytes) {
  if constexpr (std::is_same_v<Exec::memory_space, Kokkos::HostSpace>) {
    std::memcpy(to, from, bytes);
  } else {
    Kokkos::deep_copy(Exec(), Bytes(to, bytes), Bytes(from, bytes));
  }
}

std::int64_t count_wrong(const Job& job, int rank, int size, int round) {
  const Irida::Impl::CollectiveTraits traits = Irida::Impl::traits_of(job.collective);
  const std::byte* out = job.collective == Irida::Collective::Broadcast ? job.in : job.out;
  const auto count = static_cast<std::int64_t>(job.count);
  std::int64_t wrong = 0;
  Kokkos::parallel_reduce(
      "check", Elements(0, job.out_bytes / job.element_bytes),
      KOKKOS_LAMBDA(std::int64_t i, std::int64_t& sum) {
        const std::int64_t position = (traits.split_in ? rank * count : 0) + i % count;
        const int sender = traits.from_root ? job.root : static_cast<int>(i / count);
        const int expected = traits.reduces ? reduced(job.operation, size, position, round)
                                            : value_at(job.operation, sender, position, round);
        with_type(job.type, CountIfOther{out, i, expected, sum});
      },
      wrong);
  return wrong;
}

}  // namespace Perf
