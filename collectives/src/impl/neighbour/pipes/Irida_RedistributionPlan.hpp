#pragma once

// The memory and the tables behind a Redistribution.

#include <impl/neighbour/Irida_NeighbourPlan.hpp>
#include <impl/neighbour/pipes/Irida_Boxes.hpp>

#include <array>
#include <span>
#include <string>
#include <vector>

namespace Irida::Impl {

/// What this rank does in one direction.
struct BoxSchedule {
  Table<BoxTransfer> transfers;
  Table<BoxStream> sends, receives;  ///< with the peers
  Table<BoxStream> own;              ///< to this rank itself
  Table<BoxStream> packs, unpacks;   ///< for MPI
  Routes routes;
  std::vector<std::int64_t> outgoing_elements;  ///< for each outgoing message of those
  std::int64_t elements = 0;                    ///< that it sends and receives
};

class RedistributionPlan : public NeighbourPlan {
 public:
  /// Takes the first three rounds of the setup.
  RedistributionPlan(PlanSetup& setup, const BoxFields& want, const BoxFields& have);

  /// Applies the fields' options. Throws InvalidArgument unless a call can be made with them.
  void check_call(Direction direction, std::span<FieldView> targets,
                  std::span<FieldView> sources) const;

  int axes() const { return m_want.axes; }
  const BoxSchedule& schedule(Direction direction) const {
    return m_schedules[static_cast<std::size_t>(direction)];
  }

 private:
  void check_fields(std::span<const FieldView> outs, std::span<const FieldView> ins) const;

  HeldBox m_want;
  HeldBox m_have;
  std::int64_t m_element_bytes = 0;
  std::string m_why_not_backward;  ///< empty if it can go backward
  std::array<BoxSchedule, 2> m_schedules;
};

}  // namespace Irida::Impl
