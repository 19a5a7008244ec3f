#pragma once

// The geometry of a Redistribution: every rank's boxes, and the transfers between them.

#include <Irida_Redistribution.hpp>

#include <impl/neighbour/pipes/Irida_BoxJob.hpp>

#include <array>
#include <optional>
#include <span>
#include <string>

namespace Irida::Impl {

/// One rank's box, and the layout of its field. The components are further dimensions.
struct HeldBox {
  /// Throws InvalidArgument if the box ends before it begins. The field has its axes first.
  static HeldBox of(const BoxFields& given, const char* name);

  /// As words on a card, for fields of `dimensions` dimensions.
  static std::size_t words(int dimensions) { return 3 * static_cast<std::size_t>(dimensions); }
  void write(std::span<std::int64_t> card) const;
  static HeldBox read(std::span<const std::int64_t> card, int axes);

  std::int64_t extent(int d) const { return end[d] - begin[d]; }
  /// Along the axes.
  bool is_empty() const;
  std::int64_t cells() const;
  /// What it has in common with `other`, which may be empty.
  HeldBox meet(const HeldBox& other) const;
  /// As in "(0, 4) to (8, 6)".
  std::string describe() const;

  int axes = 0;
  int dimensions = 0;
  std::array<std::int64_t, max_view_rank> begin{};
  std::array<std::int64_t, max_view_rank> end{};
  std::array<std::int64_t, max_view_rank> fastest_first{};  ///< the field's dimensions
};

struct TiledTransfer {
  BoxTransfer transfer;
  std::int64_t tiles;
  std::int64_t elements;
};

/// What goes from `source` to `target`, if anything. Both ranks get the same answer.
std::optional<TiledTransfer> transfer_between(const HeldBox& target, const HeldBox& source,
                                              std::int64_t element_bytes, const PipeTuning& tuning);

}  // namespace Irida::Impl
