# A user's project. It takes Irida from the git URL in IRIDA_URL if that is set, and else from an
# installed package.
cmake_minimum_required(VERSION 3.25)
project(User LANGUAGES CXX)

if(IRIDA_URL)
  include(FetchContent)
  FetchContent_Declare(Irida GIT_REPOSITORY "${IRIDA_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(Irida)
else()
  find_package(Irida 0.1 REQUIRED)
endif()

add_executable(user main.cpp)
target_link_libraries(user PRIVATE Irida::irida)
