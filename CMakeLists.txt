cmake_minimum_required(VERSION 3.25)
project(
  Irida
  VERSION 0.1.0
  DESCRIPTION "Direct access to other MPI ranks' memory from Kokkos kernels"
  LANGUAGES CXX)

option(Irida_ENABLE_TESTS "Build the tests (needs Catch2 3)" OFF)
option(Irida_ENABLE_EXAMPLES "Build the examples" OFF)
option(Irida_ENABLE_BENCHMARKS "Build the benchmarks" OFF)
option(Irida_ENABLE_TOOLS "Build and install irida_info and irida_soak" ${PROJECT_IS_TOP_LEVEL})
option(Irida_ENABLE_BLAS "Use BLAS for matrix products on the host, where it is found" ON)
option(Irida_ENABLE_KOKKOS_KERNELS "Use Kokkos Kernels, where it is found" ON)
option(Irida_ENABLE_WERROR "Treat warnings in Irida's own targets as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

include(GNUInstallDirs)
include(cmake/IridaDependencies.cmake)
include(cmake/IridaTargets.cmake)
include(cmake/IridaTesting.cmake)

add_library(irida)
add_library(Irida::irida ALIAS irida)
set_target_properties(irida PROPERTIES POSITION_INDEPENDENT_CODE ON VERSION ${PROJECT_VERSION})
target_compile_features(irida PUBLIC cxx_std_20)
target_link_libraries(irida PUBLIC Kokkos::kokkos MPI::MPI_CXX)
irida_set_warnings(irida)

add_subdirectory(core)
add_subdirectory(collectives)
add_subdirectory(gemm)
irida_add_headers(umbrella include)
include(cmake/IridaInstall.cmake)

if(Irida_ENABLE_TESTS)
  enable_testing()
  add_subdirectory(unit_test)
endif()
if(Irida_ENABLE_TOOLS OR Irida_ENABLE_TESTS OR Irida_ENABLE_BENCHMARKS)
  add_subdirectory(perf_test/support)
endif()
if(Irida_ENABLE_TOOLS OR Irida_ENABLE_TESTS)
  add_subdirectory(tools)
endif()
if(Irida_ENABLE_EXAMPLES)
  add_subdirectory(example)
endif()
if(Irida_ENABLE_BENCHMARKS)
  add_subdirectory(perf_test)
endif()
