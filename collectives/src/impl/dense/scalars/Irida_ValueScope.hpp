#pragma once

#include <impl/dense/scalars/Irida_HostValues.hpp>
#include <impl/runtime/Irida_OperationScope.hpp>
#include <impl/util/Irida_Text.hpp>

namespace Irida::Impl {

/// The scope of a call on values, once it has been checked, counted and described.
class ValueScope : public OperationScope {
 public:
  /// `mine` is this rank's value, if the host has it.
  ValueScope(ContextState& state, const Instance& instance, const ValueCall& call,
             std::span<const std::byte> mine)
      : OperationScope(state, instance, call.label()) {
    validate([&] {
      if (call.problem != nullptr) reject(call.problem);
      if (call.root < 0 || call.root >= state.size())
        reject("the root is ", call.root, ", but the ranks are 0 to ", state.size() - 1);
    });
    m_call = begin(call.hash(), [&] {
      return hash_of({reinterpret_cast<const char*>(mine.data()), mine.size()});
    });
    calls().post_description(m_call, [&](std::string& to) { call.describe(to); });
  }

  CallId call() const { return m_call; }

 private:
  CallId m_call{};
};

}  // namespace Irida::Impl
