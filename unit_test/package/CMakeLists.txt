# A user's project that takes Irida from the git URL in IRIDA_URL.
cmake_minimum_required(VERSION 3.25)
project(User LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(Irida GIT_REPOSITORY "${IRIDA_URL}" GIT_TAG main)
FetchContent_MakeAvailable(Irida)
if(PRECOMPILE_KOKKOS) # only to make the test shorter
  target_precompile_headers(irida PRIVATE <Kokkos_Core.hpp>)
endif()

add_executable(tutorial main.cpp)
target_link_libraries(tutorial PRIVATE Irida::irida)
