#pragma once

// The memory of a few operations that are queued with no fence between them, and checked together.

#include <Irida_SymmetricView.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace Soak {

using Exec = Kokkos::DefaultExecutionSpace;
using Memory = Exec::memory_space;
using Context = Irida::Context<Memory>;
/// All values are small integers, so that sums and products are exact in any order.
using Values = std::vector<float>;

template <class Data>
using Strided =
    Kokkos::View<Data, Kokkos::LayoutStride, Memory, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

/// Where a piece lies.
struct Place {
  bool symmetric;
  int stride;
};

/// Elements between guard bands. Unless values are expected of it, it must hold poison at the end.
struct Piece {
  Strided<float*> view;
  std::size_t number;

  /// The same elements, with the last index fastest.
  Strided<float**> as_matrix(std::int64_t rows, std::int64_t columns) const;
};

class Batch {
 public:
  static constexpr float poison = -1e30F;

  /// Collective. An operation may take three pieces of `largest` elements.
  Batch(const Context& ctx, std::int64_t largest);
  static std::size_t heap_bytes_for(std::int64_t largest);

  /// Forgets the last batch, and queues the poisoning of its memory.
  void clear();
  bool is_full() const;

  /// The pieces that follow belong to this operation.
  void begin_operation(std::string description);
  /// All ranks must take the same counts.
  Piece take(std::int64_t count, Place place);

  /// These two queue a kernel. The values are from 1 to `most`, and differ for each rank and piece.
  void fill(const Piece& piece, int most = 1000);
  void spoil(const Piece& piece) const;
  /// What fill() wrote.
  Values values(const Piece& piece) const;

  /// check() calls `reference` on all ranks in the same order, so it may use MPI. Elements beyond
  /// those that it returns must hold poison.
  void expect(const Piece& piece, std::function<Values()> reference);

  /// Collective. Describes the first operation that is wrong on this rank, or returns nothing.
  std::string check() const;

 private:
  struct Record {
    std::size_t operation;
    std::int64_t first;  ///< of its part of both pools, guards included
    std::int64_t last;
    std::int64_t start;  ///< of its elements
    Place place;
    std::uint64_t stream = 0;
    int most = 0;
    std::function<Values()> reference = {};
  };

  using Pool = Kokkos::View<float*, Memory>;

  Context m_ctx;
  std::int64_t m_largest;
  Irida::SymmetricView<float*, Memory> m_symmetric;
  Pool m_ordinary;
  Kokkos::View<float*, Kokkos::HostSpace> m_found;
  std::int64_t m_used;
  std::uint64_t m_fills = 0;
  std::vector<std::string> m_operations;
  std::vector<Record> m_records;
};

}  // namespace Soak
