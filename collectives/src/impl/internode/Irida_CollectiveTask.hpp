#pragma once

#include <impl/internode/Irida_Transport.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>

#include <functional>
#include <memory>
#include <string>

namespace Irida::Impl {

/// A collective that goes on after its call has returned: an Agreement, and what follows that.
class CollectiveTask final : public Task {
 public:
  /// Takes the communicator's next place in its order of collectives.
  static std::shared_ptr<CollectiveTask> make(const OperationScope& scope, CallId call,
                                              DescribeCall describe, const Cargo& cargo = {});
  explicit CollectiveTask(Communicator& comm) : m_comm(comm), m_agreement(comm) {}

  /// No other collective's messages have it while this one is under way.
  int tag() const { return m_agreement.tag(); }

  // Each of these may be empty. They are used in this order, once the ranks have agreed.
  std::function<void(std::byte* cargo)> use_cargo;
  std::unique_ptr<Transport> rest;

  std::shared_ptr<const void> memory;  ///< kept for as long as the task

  State advance(bool is_awaited) override;

 private:
  Communicator& m_comm;
  std::string m_function;
  std::string m_description;
  Agreement m_agreement;
  bool m_has_agreed = false;
};

}  // namespace Irida::Impl
