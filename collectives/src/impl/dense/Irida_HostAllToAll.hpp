#pragma once

#include <impl/runtime/Irida_OperationScope.hpp>

#include <cstdint>
#include <span>

namespace Irida::Impl {

/// An all-to-all of a few integers between the ranks' hosts, for operations that must learn
/// something from the other ranks before they launch. It waits for those hosts, but not for the
/// scope's instance. Among peers, it throws unless all of them are in `call`.
void all_to_all_on_hosts(const OperationScope& scope, CallId call, std::span<std::int64_t> receive,
                         std::span<std::int64_t> send);

}  // namespace Irida::Impl
