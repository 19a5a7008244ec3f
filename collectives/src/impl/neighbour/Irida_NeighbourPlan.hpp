#pragma once

// What all plans have in common, and how the ranks make one together.
//
// That takes four collective rounds, each of which also spreads the news if a rank has failed:
//
// 1. The ranks check that they ask for the same plan.
// 2. Each gives every other a *card* of a few words. From those, it knows its neighbours, and how
//    large its inboxes are.
// 3. They agree on a block of the heap. Then neighbours send each other *letters*, which say where
//    the inboxes are, and carry any lists.
// 4. They confirm that each has zeroed its block and made its tables.

#include <impl/heap/Irida_Buffer.hpp>
#include <impl/heap/Irida_Heap.hpp>
#include <impl/neighbour/Irida_FieldShape.hpp>
#include <impl/neighbour/Irida_NeighbourMessages.hpp>
#include <impl/runtime/Irida_CallSequence.hpp>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace Irida::Impl {

/// An array that the host has, and the GPU too if there is one.
template <class T>
struct Table {
  std::vector<T> on_host;
  Buffer on_gpu;

  void upload(const std::shared_ptr<GpuRuntime>& gpu, const std::vector<T>& values) {
    if (!gpu || values.empty()) return;
    on_gpu = Buffer::on_gpu(gpu, values.size() * sizeof(T));
    gpu->upload(on_gpu.data(true), values.data(), on_gpu.bytes);
  }
  /// Takes the entries from make(for_gpu), for those that hold addresses.
  template <class Make>
  void fill(const std::shared_ptr<GpuRuntime>& gpu, const Make& make) {
    on_host = make(false);
    if (gpu) upload(gpu, make(true));
  }
  const T* data(bool for_gpu) const {
    return for_gpu ? reinterpret_cast<const T*>(on_gpu.data(true)) : on_host.data();
  }
  int size() const { return static_cast<int>(on_host.size()); }
};

/// The same number of words for each rank, or from each. They start as zeros.
class Cards {
 public:
  Cards(int ranks, std::size_t words) : m_words(words), m_all(ranks * words) {}

  std::span<std::int64_t> operator[](int rank) { return all().subspan(rank * m_words, m_words); }
  std::span<const std::int64_t> operator[](int rank) const {
    return {m_all.data() + rank * m_words, m_words};
  }
  std::span<std::int64_t> all() { return m_all; }

 private:
  std::size_t m_words;
  std::vector<std::int64_t> m_all;
};

/// The first three rounds. A plan takes each step once, in this order.
class PlanSetup {
 public:
  PlanSetup(ContextState& state, const std::string& name, Allocate allocate)
      : m_state(state), m_name(name), m_allocate(allocate) {}

  /// Throws Disagreement on all ranks unless they give the same `description`, and `fields` of the
  /// same types and components. Replaces `cards` with those for this rank, and combines `ballot`.
  Ballot introduce(const std::string& description, std::span<const FieldView> fields,
                   int dimensions, Cards& cards, const Ballot& ballot = {});

  /// Returns a zeroed block of at least `bytes`, at the same offset in every heap, and delivers the
  /// letters. If `bits` is given, it becomes the AND of all ranks'.
  std::byte* allocate(std::int64_t bytes, std::vector<Letter>& letters,
                      std::uint64_t* bits = nullptr);

  ContextState& state() const { return m_state; }
  /// As in "Irida::Halo".
  const std::string& name() const { return m_name; }

 private:
  ContextState& m_state;
  const std::string& m_name;
  Allocate m_allocate;
};

/// How Signal and Failure name a rank: by its index among the peers, or as ~rank if it is none.
int code_of(const ContextState& state, int rank);

/// The place in a peer's heap that corresponds to `local` in this rank's.
std::byte* on_peer(const ContextState& state, int rank, std::byte* local);

class NeighbourPlan {
 public:
  NeighbourPlan(const NeighbourPlan&) = delete;
  NeighbourPlan& operator=(const NeighbourPlan&) = delete;

  /// Collective. Returns what make(setup) returns. If that throws anything on any rank, all throw,
  /// and the context still works.
  template <class Plan>
  static std::shared_ptr<Plan> create(ContextState& state, const std::string& name,
                                      FunctionRef<std::shared_ptr<Plan>(PlanSetup&)> make) {
    std::shared_ptr<Plan> plan;
    create_with(state, name, [&](PlanSetup& setup) { return (plan = make(setup)).get(); });
    return plan;
  }

  ContextState& state() const { return *m_state; }
  NeighbourMessages& messages() const { return *m_messages; }
  const std::shared_ptr<CallSequence>& calls() const { return m_calls; }
  /// Tells the plans of a context apart.
  std::uint64_t number() const { return m_number; }

  /// A call that has begun and not ended.
  struct Pending {
    CallId call;
    bool is_on_gpu;
    TimeOut time_out = {};  ///< for is_ready()
  };
  std::optional<Pending> pending;

  /// Whether the wait for the neighbours' part in the pending call would return at once. If its
  /// kernels run on the host, peers_are_ready(channel) answers for the peers. So that a loop around
  /// this ends, it is also true once it has been asked for as long as the time-out.
  bool is_ready(const std::string& function, FunctionRef<bool(const Channel&)> peers_are_ready);

 protected:
  explicit NeighbourPlan(const PlanSetup& setup);
  ~NeighbourPlan() = default;

  /// The constructor of each plan calls this once.
  void open_routes(Routes all);

 private:
  static void create_with(ContextState& state, const std::string& name,
                          FunctionRef<NeighbourPlan*(PlanSetup&)> make);

  std::shared_ptr<ContextState> m_state;
  std::uint64_t m_number;
  BlockReference m_block;
  std::unique_ptr<NeighbourMessages> m_messages;
  std::shared_ptr<CallSequence> m_calls;
};

}  // namespace Irida::Impl
