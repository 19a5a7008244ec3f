#pragma once

// What a Migration keeps besides its mailbox.

#include <impl/neighbour/mailbox/Irida_MailPlan.hpp>
#include <impl/neighbour/mailbox/Irida_MoveJob.hpp>

#include <array>
#include <vector>

namespace Irida::Impl {

class MigrationPlan : public MailPlan {
 public:
  /// The request has one link for each neighbour, and they all have `capacity`.
  MigrationPlan(PlanSetup& setup, const MailRequest& request, std::int64_t capacity);

  MoveReport& report() const { return *reinterpret_cast<MoveReport*>(m_report.data(false)); }
  std::shared_ptr<const std::uint64_t> shared_rows_needed() const {
    return {m_report.owner, &report().rows_needed};
  }

  /// Points `job` at the plan's memory. If its `field_rows` or its `segments` are more than any
  /// earlier call's, that allocates, and may throw OutOfMemory.
  void set_tables(MoveJob& job, bool for_gpu);

 private:
  std::int64_t m_capacity;
  int m_link_count;
  Table<std::int32_t> m_column_of_rank;
  Buffer m_report;
  /// For the host and for the GPU. The last is in use, and a captured graph may use the others.
  std::array<std::vector<Buffer>, 2> m_scratch;
};

}  // namespace Irida::Impl
