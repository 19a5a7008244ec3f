#pragma once

// The memory and the tables behind a Mailbox or a Migration.

#include <Irida_Mailbox.hpp>
#include <impl/neighbour/Irida_NeighbourPlan.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>

#include <span>
#include <string>
#include <vector>

namespace Irida::Impl {

struct MailRequest {
  std::span<const Link> links;
  std::string description;
  /// What a link carries, as cells of one axis. A Mailbox has no fields, and an element for a cell.
  FieldShape shape;
  std::span<const FieldView> fields = {};
  std::int64_t private_bytes = 0;  ///< see MailPlan::private_memory()
};

class MailPlan : public NeighbourPlan {
 public:
  /// Takes the first three rounds of the setup.
  MailPlan(PlanSetup& setup, const MailRequest& request);

  const FieldShape& shape() const { return m_shape; }
  const std::vector<Link>& sources() const { return m_source_list; }
  /// Zeroed memory in the heap, for the plan's own kernels.
  std::byte* private_memory() const { return m_private; }
  bool uses_mpi() const { return calls()->uses_mpi(); }

  MailTables tables(bool for_gpu) const;
  MailJob job(const OperationScope& scope, CallId call) const;

  /// After the kernel that posts a round, this sends the messages that go through MPI, if any.
  /// Their cells have `cell_bytes`, in `fields` fields. If there is a `veto` in pinned memory, and
  /// that is not 0 by then, nothing is sent.
  void send_through_mpi(const OperationScope& scope, CallId call, std::int64_t cell_bytes,
                        std::int64_t fields, std::shared_ptr<const std::uint64_t> veto = nullptr);
  /// And this must come before the kernel that awaits the round.
  void receive_through_mpi(const OperationScope& scope);

  /// For NeighbourPlan::is_ready().
  bool peers_are_ready(const Channel& channel) const;

 private:
  class Area;
  struct Sizes;

  void make_routes(const std::vector<Area>& outgoing, const std::vector<Area>& incoming);
  void make_tables(const std::vector<Area>& outgoing, const std::vector<Area>& incoming,
                   std::byte* block);

  FieldShape m_shape;
  std::vector<Link> m_source_list;
  std::shared_ptr<Sizes> m_sizes;
  std::byte* m_private = nullptr;
  std::uint64_t* m_rounds = nullptr;  ///< followed by MailTables::unused
  Table<MailLink> m_links;
  Table<MailLink> m_sources;
  Table<MailNeighbour> m_neighbours;
};

}  // namespace Irida::Impl
