#pragma once

// Enters the source file that is being compiled in the list of Irida_SourceFile.hpp. Everything
// here has internal linkage, so that each file gets a kernel of its own, compiled with its own
// flags.

#include <impl/backend/Irida_SourceFile.hpp>

#include <Kokkos_Core.hpp>

#if !defined(IRIDA_IMPL_LAUNCHES_WITHOUT_KOKKOS)

namespace Irida::Impl {
namespace {

struct SourceFileProbe {
  ProbeSums* sums;

  KOKKOS_FUNCTION void operator()(int) const {
    Kokkos::atomic_add(&sums->single_precision, float{single_probe_term});
    Kokkos::atomic_add(&sums->double_precision, double{double_probe_term});
  }

  static void launch(ProbeSums* sums) {
    Kokkos::parallel_for("Irida::Context::probe", Kokkos::RangePolicy<>(0, 1),
                         SourceFileProbe{sums});
  }
};

// NOLINTBEGIN(bugprone-dynamic-static-initializers): each file is to run its own
#if defined(IRIDA_IMPL_IN_LIBRARY)
const ListedSourceFile this_source_file({__BASE_FILE__, true, SourceFileProbe::launch});
#else
const ListedSourceFile this_source_file({__BASE_FILE__, false, SourceFileProbe::launch});
#endif
// NOLINTEND(bugprone-dynamic-static-initializers)

}  // namespace
}  // namespace Irida::Impl

#endif
