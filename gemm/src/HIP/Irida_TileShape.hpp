#pragma once

// How a team divides a tile. Each of its two groups computes half of the columns, and loads a panel
// of A and one of B. The two panels of A are the halves of the tile's rows. A thin tile has only
// one, which both groups load.

#include <HIP/Irida_PanelSource.hpp>

namespace Irida::Impl {

enum class TileKind {
  Whole,  ///< as large as the registers allow
  Thin    ///< fewer rows, and it takes any pitch and any FP8 value
};

template <class ElementTypes, class Instructions, TileKind Kind>
struct TileShape {
  using Types = ElementTypes;
  using Wave = Instructions;
  using T = typename Types::Input;
  static constexpr bool is_thin = Kind == TileKind::Thin;
  using Address = std::conditional_t<is_thin, GlobalAddress, BufferAddress>;

  /// A whole tile's accumulators fill half of a lane's registers.
  static constexpr int rows = is_thin ? 64 : 1024 / sizeof(typename Types::Accumulator);
  static constexpr int columns = 256;
  static constexpr int a_panel_rows = max(rows / 2, 64);
  static constexpr int a_panels = rows / a_panel_rows;
  static constexpr int b_panel_rows = columns / 2;

  static constexpr int a_fragments = is_thin ? 2 : 4;
  static constexpr int waves_down = rows / (16 * a_fragments);
  static constexpr int waves_across = group_waves / waves_down;
  static constexpr int b_fragments = b_panel_rows / (16 * waves_across);

  template <int Chunks>
  using ALayout = PanelLayout<T, Wave, a_panel_rows, Chunks, a_fragments>;
  template <int Chunks>
  using BLayout = PanelLayout<T, Wave, b_panel_rows, Chunks, b_fragments>;

  /// FP8 that the matrix cores read as another format, or not at all. See Irida_Fp8Operands.hpp.
  static constexpr bool reads_as_fnuz = is_fp8<T> && Wave::fp8 == Fp8Support::Fnuz && !is_thin;
  static constexpr bool widens = is_fp8<T> && Wave::fp8 != Fp8Support::Ocp && !reads_as_fnuz;

  /// A thread's place.
  KOKKOS_FORCEINLINE_FUNCTION explicit TileShape(int team_thread)
      : group(Wave::uniform(team_thread / group_threads<Wave>)),
        thread(team_thread % group_threads<Wave>),
        wave(Wave::uniform(thread / Wave::lanes)),
        lane(thread % Wave::lanes),
        top(wave / waves_across * 16 * a_fragments),
        left(wave % waves_across * 16 * b_fragments) {}

  int group;
  int thread;  ///< this and the next are numbered within the group
  int wave;
  int lane;
  int top;   ///< the wave's first row
  int left;  ///< and its first column within the group's half
};

}  // namespace Irida::Impl
