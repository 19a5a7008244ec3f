#pragma once

// What the remote-access benchmark times on Irida's side. None of it fences.

#include <Irida.hpp>

#include <algorithm>
#include <cstdint>

namespace Perf {

using Exec = Kokkos::DefaultExecutionSpace;
using Words = Irida::SymmetricView<std::uint64_t*>;
using Plain = Words::view_type;
using Reals = Irida::SymmetricView<double*>;
using Member = Kokkos::TeamPolicy<Exec>::member_type;
using Elements = Kokkos::RangePolicy<Exec, Kokkos::IndexType<std::int64_t>>;
using Part = Kokkos::pair<std::size_t, std::size_t>;

inline constexpr bool on_gpu = Irida::Impl::ExecutionBackend<Exec>::is_gpu;

KOKKOS_INLINE_FUNCTION std::uint64_t word_at(int rank, std::size_t position) {
  return Irida::Impl::hash_combine(Irida::Impl::hash_combine(1, static_cast<std::uint64_t>(rank)),
                                   position);
}

template <class View>
void fill(const View& view, int rank) {
  Kokkos::parallel_for(
      "fill", Elements(0, view.size()), KOKKOS_LAMBDA(std::int64_t i) {
        view(i) = static_cast<typename View::value_type>(word_at(rank, i));
      });
}

/// Counts the i below `count` for which view(first + i) is not word_at(rank, position + i).
inline std::int64_t count_wrong(const Plain& view, std::size_t first, std::size_t count, int rank,
                                std::size_t position) {
  std::int64_t wrong = 0;
  Kokkos::parallel_reduce(
      "check", Elements(0, count),
      KOKKOS_LAMBDA(std::int64_t i, std::int64_t& sum) {
        sum += view(first + i) == word_at(rank, position + i) ? 0 : 1;
      },
      wrong);
  return wrong;
}

/// For each of `ranks` ranks r, starting at `first_rank`, copies between block r of `local` and
/// this rank's block of `symmetric` on rank r. A block has `words` words, and a team copies
/// `chunk`.
template <bool Put>
struct Transfer {
  Irida::DeviceContext dev;
  Words symmetric;
  Plain local;
  std::size_t words;
  std::size_t chunk;
  int first_rank;
  int ranks;
  int pieces = 0;  ///< chunks for all ranks

  KOKKOS_FUNCTION void operator()(const Member& team) const {
    for (int piece = team.league_rank(); piece < pieces; piece += team.league_size())
      copy(team, piece);
  }

  KOKKOS_FUNCTION void copy(const Member& team, int piece) const {
    const int rank = (first_rank + piece % ranks) % dev.size();
    const std::size_t first = static_cast<std::size_t>(piece / ranks) * chunk;
    const std::size_t last = Irida::Impl::min(first + chunk, words);
    const auto part = [&](int block) { return Part(block * words + first, block * words + last); };
    const auto remote_part = Irida::subview(symmetric, part(dev.rank()));
    const auto local_part = Kokkos::subview(local, part(rank));
    if constexpr (Put) {
      dev.put(team, remote_part, local_part, rank);
    } else {
      dev.get(team, local_part, remote_part, rank);
    }
  }

  /// A GPU balances many small chunks best; a CPU thread takes one large one. Teams that
  /// wait for other nodes take larger ones, and must all be resident.
  void launch(const Irida::Context<>& ctx) {
    const auto threads = static_cast<std::size_t>(Exec().concurrency());
    const std::size_t gpu_chunk = ctx.all_are_peers() ? 8192 : 32768;
    chunk = on_gpu ? gpu_chunk : Irida::Impl::divide_up(words, threads);
    pieces = static_cast<int>(Irida::Impl::divide_up(words, chunk)) * ranks;
    const int league = ctx.all_are_peers() ? pieces : std::min(pieces, ctx.resident_teams());
    Kokkos::parallel_for("transfer", Kokkos::TeamPolicy<Exec>(league, on_gpu ? 256 : 1), *this);
  }
};

// The same loop three times: reading another rank's memory, writing it, and on any two Views.

inline void scale_from_remote(const Reals& to, const Reals& from, std::size_t count, int rank) {
  Kokkos::parallel_for(
      "load", Elements(0, count),
      KOKKOS_LAMBDA(std::int64_t i) { to(i) = 2 * from.remote(rank)(i); });
}

inline void scale_to_remote(const Reals& to, const Reals& from, std::size_t count, int rank) {
  Kokkos::parallel_for(
      "store", Elements(0, count),
      KOKKOS_LAMBDA(std::int64_t i) { to.remote(rank)(i) = 2 * from(i); });
}

template <class To, class From>
void scale(const To& to, const From& from, std::size_t count) {
  Kokkos::parallel_for(
      "scale", Elements(0, count), KOKKOS_LAMBDA(std::int64_t i) { to(i) = 2 * from(i); });
}

inline void add_atomically(const Irida::DeviceContext& dev, const Words& target, const Plain& old,
                           std::size_t count, int rank) {
  Kokkos::parallel_for(
      "atomics", Elements(0, count), KOKKOS_LAMBDA(std::int64_t i) {
        old(i) = dev.atomic_fetch_add(&target(i), static_cast<std::uint64_t>(i) + 1, rank,
                                      Irida::MemoryOrder::Relaxed);
      });
}

/// Ranks 0 and 1 make `times` round trips of a signal, whose values count up from `last` + 1.
inline void ping_pong(const Irida::DeviceContext& dev, const Words& flag, std::uint64_t last,
                      int times) {
  Kokkos::parallel_for(
      "ping-pong", Elements(0, 1), KOKKOS_LAMBDA(std::int64_t) {
        for (std::uint64_t value = last + 1; value <= last + times; ++value) {
          if (dev.rank() == 0) dev.signal(&flag(0), value, 1);
          if (!dev.wait_until(&flag(0), Irida::Compare::GreaterEqual, value)) return;
          if (dev.rank() == 1) dev.signal(&flag(0), value, 0);
        }
      });
}

}  // namespace Perf
