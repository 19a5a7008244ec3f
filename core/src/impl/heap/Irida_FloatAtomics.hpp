#pragma once

#include <impl/backend/Irida_Platform.hpp>
#include <impl/mpi/Irida_Communicator.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace Irida::Impl {

class Segments;

/// Whether Kokkos's floating-point atomics work on SymmetricViews, and what the user is told if
/// not.
class FloatAtomics {
 public:
  /// For a heap on which they are known to work.
  FloatAtomics() = default;

  /// Collective. Runs every source file's probe kernel on the start of `segments`, which must not
  /// be in use yet. `are_used` is ContextOptions::uses_float_atomics: if it is true and an addition
  /// is lost on any rank, all throw Error.
  FloatAtomics(Communicator& comm, const Platform& platform, Segments& segments,
               std::optional<bool> are_used);

  bool work() const { return m_problem.empty(); }
  /// The cause and the remedies, or nothing if they work.
  const std::string& problem() const { return m_problem; }

  /// Called for each view that may hold floating-point numbers. If the atomics do not work and
  /// `are_used` was unset, the lowest affected rank prints a warning, once.
  void warn_about(std::string_view view);

 private:
  std::string m_problem;
  bool m_must_warn = false;
};

}  // namespace Irida::Impl
