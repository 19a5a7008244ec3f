// Runs Catch2 on every rank. Rank 0 reports as usual; the others speak only of their failures.

#include <support/Sizes.hpp>

#include <Kokkos_Core.hpp>
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>

#include <mpi.h>

#include <cstdlib>
#include <iostream>
#include <sstream>

namespace {

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

class RankListener : public Catch::EventListenerBase {
 public:
  using EventListenerBase::EventListenerBase;

  void assertionEnded(const Catch::AssertionStats& stats) override {
    const Catch::AssertionResult& result = stats.assertionResult;
    if (result.isOk()) return;
    std::ostringstream report;
    report << "rank " << world_rank() << ": " << result.getSourceInfo() << ": FAILED "
           << result.getExpression() << " with " << result.getExpandedExpression() << '\n';
    for (const Catch::MessageInfo& info : stats.infoMessages)
      report << "  " << info.message << '\n';
    std::cerr << report.str();
  }

  /// A rank that left a test early would make the others wait in it.
  void testCaseEnded(const Catch::TestCaseStats& stats) override {
    if (stats.totals.assertions.failed == 0) return;
    std::cerr << "rank " << world_rank() << ": stopping after \"" << stats.testInfo->name << "\"\n";
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
};

}  // namespace

CATCH_REGISTER_LISTENER(RankListener)

int main(int argc, char** argv) {
  int provided = 0;
  const bool may_need_threads = std::getenv("IRIDA_PROGRESS_THREAD") != nullptr;
  MPI_Init_thread(&argc, &argv, may_need_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                  &provided);
  int status = 0;
  {
    const Kokkos::ScopeGuard kokkos(argc, argv);
    Catch::Session session;
    session.configData().runOrder = Catch::TestRunOrder::Declared;  // the same on all ranks
    session.configData().defaultColourMode = Catch::ColourMode::None;
    session.cli(session.cli() | Catch::Clara::Opt(Test::small_sizes)["--small"](
                                    "use small sizes, for a slow or emulated device"));
    status = session.applyCommandLine(argc, argv);
    if (world_rank() != 0) session.configData().defaultOutputFilename = "/dev/null";
    if (status == 0) status = session.run();
  }
  MPI_Finalize();
  return status;
}
