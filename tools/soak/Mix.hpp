#pragma once

// A seeded random mix of all of Irida's operations, each checked against MPI.

#include <soak/Batch.hpp>

#include <Irida_CollectiveConfig.hpp>
#include <Irida_Exchange.hpp>
#include <Irida_Halo.hpp>
#include <Irida_Mailbox.hpp>
#include <Irida_Migration.hpp>
#include <Irida_Redistribution.hpp>
#include <Irida_TeamWorkspace.hpp>
#include <impl/Irida_GemmTraits.hpp>

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <stdexcept>
#include <string_view>

namespace Soak {

class Mix;

struct Operation {
  std::string_view name;
  int weight;  ///< how often it is drawn, relative to the others
  std::function<void(Mix& mix)> issue;
};

std::span<const Operation> operations();

struct MixOptions {
  std::uint64_t seed = 1;
  std::size_t largest_bytes = std::size_t{2} << 20;  ///< of one view
  std::optional<double> timeout_seconds = {};
  bool misbehaves = false;  ///< mixes a careless user's mistakes into the operations
};

/// A Halo or an Exchange, and its ghosts as a plain list, from which MPI computes the reference.
template <class Plan>
struct Ghosts {
  Plan plan;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::shared_ptr<const std::vector<Irida::Import>> imports;
};

/// Each rank has a link to the ranks that are `steps` ahead of it.
struct MailPlan {
  static constexpr int links = 3;
  Irida::Mailbox<float> plan;
  std::int64_t capacity = 0;
  std::array<int, links> steps{};
};

struct MovePlan {
  Irida::Migration plan;
  std::int64_t capacity = 0;
  Kokkos::View<std::int64_t, Memory> count{"count"};
  Kokkos::View<int*, Memory> destination;
};

/// From slabs of a matrix's rows to slabs of its columns.
struct TransposePlan {
  Irida::Redistribution<2> plan;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};

/// A plan is replaced after this many calls, on average.
inline constexpr int calls_per_plan = 16;

class Mix {
 public:
  /// Collective. All ranks give the same options.
  Mix(MPI_Comm communicator, const MixOptions& mix_options);

  /// Queues one operation, with arguments of its own choice.
  void issue(const Operation& operation);

  /// Collective. Runs and checks up to `max_operations` operations, and returns how many. If one is
  /// wrong, all ranks throw Irida::Error.
  std::int64_t run_batch(std::int64_t max_operations);

  /// Whether a mistake has broken the context on purpose. The run then needs a new Mix.
  bool is_spent() const { return m_is_spent; }

  // The rest is for the operations.

  /// Makes one of Irida's calls. In a misbehaving run, an invalid DeviceContext call sometimes
  /// comes first, which the call must report once.
  void make_call(Irida::Impl::FunctionRef<void()> call);

  /// A random number from 0 to bound - 1, the same on all ranks.
  int pick(std::int64_t bound);
  /// Likewise, but each rank draws its own.
  int pick_alone(std::int64_t bound);
  /// A count from 0 to `max`, the same on all ranks: usually small, and sometimes near `max`.
  std::int64_t pick_count(std::int64_t max);
  /// In half of the operations, each rank chooses differently.
  Place pick_place();
  /// Records the arguments, for an error message. An operation calls it before it takes a piece.
  void describe(const std::string& arguments);
  /// Every rank's values, one after the other, by MPI.
  Values all_gathered(const Values& mine) const;

  /// The most elements in one piece.
  std::int64_t largest() const { return m_largest; }

  MPI_Comm comm;
  MixOptions options;
  Context ctx;
  Batch batch;
  /// This rank's neighbours in a ring of its peers.
  int next_peer;
  int previous_peer;
  /// And in a ring of the ranks that its DeviceContext reaches.
  int next_target;
  int previous_target;

  Irida::SymmetricView<std::uint64_t, Memory> flag;
  std::uint64_t signals = 0;
  Irida::TeamWorkspace workspace;  ///< without slots unless all ranks are peers
  std::deque<Irida::SymmetricView<float*, Memory>> allocations;
  Ghosts<Irida::Halo<2>> halo;
  Irida::HaloConfig<2> halo_config;
  Ghosts<Irida::Exchange> exchange;
  MailPlan mail;
  MovePlan moves;
  TransposePlan slabs;

 private:
  std::int64_t m_largest;
  std::mt19937_64 m_shared;  ///< seeded alike on all ranks
  std::mt19937_64 m_own;
  std::int64_t m_issued = 0;
  std::string_view m_name;
  bool m_places_differ = false;
  bool m_is_spent = false;
};

enum class Access { Put, Get, Add };

/// Gather copies owned cells to their ghosts, and Scatter adds ghosts to their owners.
enum class Direction { Gather, Scatter };

// The operations. Each picks its arguments, queues its call, and tells the batch what to expect.

// Collectives.cpp
void collective(Mix& mix, Irida::Collective kind);
void team_collective(Mix& mix, Irida::Collective kind);
void second_context(Mix& mix);

// Scalars.cpp
void host_value(Mix& mix);
void reduction_kernel(Mix& mix);

// InKernels.cpp
void run_in_team(const Mix& mix, Irida::Collective kind, const Piece& out, const Piece& in,
                 const Irida::CollectiveConfig& config);
void access(Mix& mix, Access kind);
void allocate(Mix& mix);
void release(Mix& mix);

// Neighbours.cpp
void halo_call(Mix& mix, Direction direction);
void exchange_call(Mix& mix, Direction direction);

// Messages.cpp
void mailbox_round(Mix& mix);
void migration_move(Mix& mix);
void transpose(Mix& mix);
void shift(Mix& mix);

// Mistakes.cpp. Each checks that the outcome is the one in docs/errors.md, and throws if not.

/// Queues a kernel that makes an invalid DeviceContext call, and waits for it.
void make_invalid_access(const Context& ctx);
/// A mistake after which the context works, as one operation of a batch.
void harmless_mistake(Mix& mix);
/// A mistake of one rank, between two batches. Returns whether the context works afterwards.
bool mistake_of_one_rank(Mix& mix);

/// Throws std::logic_error unless `action` throws an ErrorType. Other errors pass through.
template <class ErrorType, class Action>
void expect_error(const std::string& mistake, const Action& action) {
  try {
    action();
  } catch (const ErrorType&) {
    return;
  }
  throw std::logic_error(mistake + " went unreported");
}

/// Products.cpp
void product(Mix& mix, Irida::Impl::Fusion fusion);

}  // namespace Soak
