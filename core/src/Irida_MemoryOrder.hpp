#pragma once

namespace Irida {

/// As std::memory_order. A load ignores the release half of an order, a store the acquire half.
enum class MemoryOrder { Relaxed, Acquire, Release, AcqRel, SeqCst };

/// The threads for which an operation is atomic and ordered. Only System reaches other ranks.
enum class MemoryScope { Team, Device, System };

/// The condition of a wait, with the flag on its left.
enum class Compare { Equal, NotEqual, Greater, GreaterEqual, Less, LessEqual };

}  // namespace Irida
