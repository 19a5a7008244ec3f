#include <collectives/Data.hpp>

#include <collectives/Calls.hpp>

namespace Perf {
namespace {

using Elements = Kokkos::RangePolicy<Exec, Kokkos::IndexType<std::int64_t>>;

/// An input element. It is a small whole number, so that every order of combining gives the same
/// result. To keep a product small, only the first four ranks have factors other than 1 and -1.
KOKKOS_INLINE_FUNCTION int value_at(Operation operation, int rank, std::int64_t position,
                                    int round) {
  using Irida::Impl::hash_combine;
  const std::uint64_t bits =
      hash_combine(hash_combine(hash_combine(1, static_cast<std::uint64_t>(rank)),
                                static_cast<std::uint64_t>(position)),
                   static_cast<std::uint64_t>(round)) >>
      20;
  unsigned max_magnitude = 100;
  if (operation == Operation::Prod) max_magnitude = rank < 4 ? 3 : 1;
  const int magnitude = 1 + static_cast<int>(bits / 2 % max_magnitude);
  return bits % 2 == 0 ? magnitude : -magnitude;
}

KOKKOS_INLINE_FUNCTION int reduced(Operation operation, int size, std::int64_t position,
                                   int round) {
  int result = value_at(operation, 0, position, round);
  for (int rank = 1; rank < size; ++rank) {
    const int value = value_at(operation, rank, position, round);
    switch (operation) {
      case Operation::Sum:
        result += value;
        break;
      case Operation::Prod:
        result *= value;
        break;
      case Operation::Min:
        result = Kokkos::min(result, value);
        break;
      case Operation::Max:
        result = Kokkos::max(result, value);
        break;
    }
  }
  return result;
}

std::byte* output_of(const Job& job) {
  return Irida::Impl::traits_of(job.collective).one_view ? job.in : job.out;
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

struct CountMismatch {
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
  Kokkos::deep_copy(Bytes(output_of(job), job.out_bytes), std::byte{0x7F});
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
  const std::byte* out = output_of(job);
  const auto count = static_cast<std::int64_t>(job.count);
  std::int64_t wrong = 0;
  Kokkos::parallel_reduce(
      "check", Elements(0, job.out_bytes / job.element_bytes),
      KOKKOS_LAMBDA(std::int64_t i, std::int64_t& sum) {
        const std::int64_t position = (traits.split_in ? rank * count : 0) + i % count;
        const int sender = traits.from_root ? job.root : static_cast<int>(i / count);
        const int contributors = traits.contributors(rank, size);
        int expected = traits.reduces ? reduced(job.operation, contributors, position, round)
                                      : value_at(job.operation, sender, position, round);
        if (traits.scan == Irida::Impl::Scan::Exclusive)
          expected = scan_init + (rank == 0 ? 0 : expected);
        with_type(job.type, CountMismatch{out, i, expected, sum});
      },
      wrong);
  return wrong;
}

}  // namespace Perf
