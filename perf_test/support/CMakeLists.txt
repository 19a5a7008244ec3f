# The command line, timing and reports, which the tools use too.
add_library(irida_perf_support OBJECT Flags.cpp Harness.cpp Report.cpp)
target_link_libraries(irida_perf_support PUBLIC Irida::irida)
target_include_directories(irida_perf_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/..")
irida_set_warnings(irida_perf_support)
