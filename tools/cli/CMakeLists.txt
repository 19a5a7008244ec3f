# The flags and the start-up of the tools. The benchmarks use them too.
add_library(irida_cli OBJECT Flags.cpp Program.cpp)
target_link_libraries(irida_cli PUBLIC Irida::irida)
target_include_directories(irida_cli PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/..")
irida_set_warnings(irida_cli)
