#pragma once

// A seeded random mix of all of Irida's operations, each checked against MPI.

#include <soak/Batch.hpp>

#include <Irida_CollectiveConfig.hpp>
#include <Irida_Exchange.hpp>
#include <Irida_Halo.hpp>
#include <Irida_TeamWorkspace.hpp>

#include <deque>
#include <random>
#include <span>
#include <string_view>

namespace Soak {

class Mix;

struct Operation {
  std::string_view name;
  int weight;  ///< how often it is drawn
  void (*issue)(Mix& mix, int variant);
  int variant;
};

std::span<const Operation> operations();

struct MixOptions {
  std::uint64_t seed = 1;
  std::size_t largest_bytes = std::size_t{2} << 20;  ///< of one view
  std::optional<double> timeout_seconds = {};
};

/// A plan for ghosts, and the same in words that MPI can follow.
template <class Plan>
struct Ghosts {
  Plan plan;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::shared_ptr<const std::vector<Irida::Import>> imports;
};

class Mix {
 public:
  /// Collective. All ranks give the same options.
  Mix(MPI_Comm communicator, const MixOptions& mix_options);

  /// Queues one operation, with arguments of its own choice.
  void issue(const Operation& operation);

  /// Collective. Runs and checks up to `most` operations, and returns how many. If one is wrong,
  /// all ranks throw Irida::Error.
  std::int64_t run_batch(std::int64_t most);

  // The rest is for the operations.

  /// From 0 to bound - 1: the same on all ranks, or different on each.
  int pick(std::int64_t bound);
  int pick_alone(std::int64_t bound);
  /// Mostly small, and at times near `most`.
  std::int64_t pick_count(std::int64_t most);
  /// In half of the operations, each rank chooses differently.
  Place pick_place();
  /// Names the operation in an error. It comes before its first piece.
  void describe(const std::string& arguments);
  /// Every rank's values, one after the other, by MPI.
  Values all_gathered(const Values& mine) const;

  std::int64_t largest() const { return m_largest; }

  MPI_Comm comm;
  MixOptions options;
  Context ctx;
  Batch batch;
  /// The peers form a ring.
  int next_peer;
  int previous_peer;

  Irida::SymmetricView<std::uint64_t, Memory> flag;
  std::uint64_t signals = 0;
  Irida::TeamWorkspace workspace;  ///< without slots unless all ranks are peers
  std::deque<Irida::SymmetricView<float*, Memory>> allocations;
  Ghosts<Irida::Halo<2>> halo;
  Ghosts<Irida::Exchange> exchange;

 private:
  std::int64_t m_largest;
  std::mt19937_64 m_shared;
  std::mt19937_64 m_own;
  std::int64_t m_issued = 0;
  std::string_view m_name;
  bool m_places_differ = false;
};

enum Access { Put, Get, Add };

/// Collectives.cpp; the variant is an Irida::Collective.
void collective(Mix& mix, int variant);
void team_collective(Mix& mix, int variant);
void ragged_collective(Mix& mix, int);
void second_context(Mix& mix, int);

/// InKernels.cpp
void run_in_team(const Mix& mix, Irida::Collective kind, const Piece& out, const Piece& in,
                 const Irida::CollectiveConfig& config);
void access(Mix& mix, int variant);
void allocate(Mix& mix, int);
void release(Mix& mix, int);

/// Neighbours.cpp; the variant is 1 for a scatter.
void halo_call(Mix& mix, int variant);
void exchange_call(Mix& mix, int variant);

/// Products.cpp; the variant is an Irida::Impl::Fusion.
void product(Mix& mix, int variant);

}  // namespace Soak
