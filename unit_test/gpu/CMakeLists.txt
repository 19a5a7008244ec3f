# A project that compiles Irida for a GPU, for scripts/check-gpu. Nothing is linked or run.
cmake_minimum_required(VERSION 3.25)
project(IridaGpuCheck LANGUAGES CXX)

cmake_path(SET irida NORMALIZE "${PROJECT_SOURCE_DIR}/../..")
set(CMAKE_CXX_EXTENSIONS OFF)
add_subdirectory("${irida}" irida)

file(GLOB cuda_sources "${irida}/*/src/Cuda/*.cpp")
set_source_files_properties(${cuda_sources} TARGET_DIRECTORY irida PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(kernels OBJECT Kernels.cpp Scalars.cpp)

# Reading Kokkos's headers takes most of an example's time, so they are compiled together. Each gets a
# namespace of its own, after all that any of them includes.
file(GLOB examples CONFIGURE_DEPENDS "${irida}/example/*.cpp")
list(FILTER examples EXCLUDE REGEX "/fft.cpp$") # its library for a GPU is not here
set(includes "")
set(bodies "")
foreach(example IN LISTS examples)
  file(STRINGS "${example}" lines REGEX "^#include")
  list(JOIN lines "\n" lines)
  cmake_path(GET example STEM name)
  string(APPEND includes "${lines}\n")
  string(APPEND bodies "namespace example_${name} {\n#include \"${example}\"\n}\n")
endforeach()
file(GENERATE OUTPUT examples.cpp CONTENT "${includes}${bodies}")
add_library(examples OBJECT "${PROJECT_BINARY_DIR}/examples.cpp")
target_include_directories(examples PRIVATE "${irida}/example")

foreach(target kernels examples)
  target_link_libraries(${target} PRIVATE Irida::irida)
  set_target_properties(${target} PROPERTIES OPTIMIZE_DEPENDENCIES ON UNITY_BUILD OFF)
  irida_set_warnings(${target})
endforeach()

# One target for both, so that they are compiled side by side.
add_custom_target(assembly)
add_dependencies(assembly irida kernels)
