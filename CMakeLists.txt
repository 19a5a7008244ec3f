cmake_minimum_required(VERSION 3.25)

# The version header is the one place that states the version.
set(version_header "${CMAKE_CURRENT_SOURCE_DIR}/core/src/Irida_Version.hpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${version_header}")
file(STRINGS "${version_header}" version_parts REGEX "^#define IRIDA_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version_parts REPLACE "^.* " "")
list(JOIN version_parts "." version)

project(
  Irida
  VERSION ${version}
  DESCRIPTION "Direct access to other MPI ranks' memory from Kokkos kernels"
  LANGUAGES CXX)

option(Irida_ENABLE_TESTS "Build the tests (needs Catch2 3)" OFF)
option(Irida_ENABLE_EXAMPLES "Build the examples" OFF)
option(Irida_ENABLE_BENCHMARKS "Build the benchmarks (needs nlohmann/json 3.9)" OFF)
option(Irida_ENABLE_TOOLS "Build and install irida_info and irida_soak" ${PROJECT_IS_TOP_LEVEL})
option(Irida_ENABLE_BLAS "Use BLAS for matrix products on the host, where it is found" ON)
option(Irida_ENABLE_CUBLAS "Use cuBLAS for matrix products on NVIDIA GPUs, where it is found" ON)
option(Irida_ENABLE_ROCBLAS "Use rocBLAS for matrix products on AMD GPUs, where it is found" ON)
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
target_compile_definitions(irida PRIVATE IRIDA_IMPL_IN_LIBRARY)
irida_set_warnings(irida)
if(BUILD_SHARED_LIBS)
  # The headers' templates call much of Irida::Impl, so a project's hidden visibility must not apply.
  set_target_properties(irida PROPERTIES CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN OFF)
endif()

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
  add_subdirectory(tools/cli)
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
