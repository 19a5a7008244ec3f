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

/// Where a piece lies: in the symmetric heap or in ordinary memory, and with what stride.
struct Place {
  bool symmetric;
  int stride;
};

/// One operation's input or output, with guard elements on both sides. At the end of the batch, all
/// of it must hold Batch::poison except the values that were announced with Batch::expect().
struct Piece {
  Strided<float*> view;
  std::size_t number;  ///< its index in the batch

  /// The same elements, with the last index fastest.
  Strided<float**> as_matrix(std::int64_t rows, std::int64_t columns) const;
};

/// Hands out pieces of two pools, one symmetric and one ordinary, and checks them afterwards.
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

  /// Queues a kernel that writes values from 1 to `max_value`, different for each rank and piece.
  void fill(const Piece& piece, int max_value = 1000);
  /// Queues a kernel that writes poison.
  void spoil(const Piece& piece) const;
  /// What fill() wrote.
  Values values(const Piece& piece) const;

  /// Announces that `piece` must end up with the values that `reference` returns, and with poison
  /// beyond them. check() calls it on all ranks in the same order, so it may use MPI.
  void expect(const Piece& piece, std::function<Values()> reference);

  /// Collective. Describes the first operation that is wrong on this rank, or returns "".
  std::string check() const;

 private:
  struct Record {
    std::size_t operation;  ///< an index into m_operations
    /// [first, last) is reserved in both pools, guards included.
    std::int64_t first;
    std::int64_t last;
    std::int64_t start;  ///< the position of the first element
    Place place;
    std::uint64_t seed = 0;  ///< of the values that fill() wrote
    int max_value = 0;
    std::function<Values()> reference = {};
  };

  using Pool = Kokkos::View<float*, Memory>;

  Context m_ctx;
  std::int64_t m_largest;
  Irida::SymmetricView<float*, Memory> m_symmetric;
  Pool m_ordinary;
  Kokkos::View<float*, Kokkos::HostSpace> m_found;  ///< where check() copies both pools
  std::int64_t m_used;                              ///< elements in each pool
  std::uint64_t m_fills = 0;
  std::vector<std::string> m_operations;
  std::vector<Record> m_records;
};

}  // namespace Soak
