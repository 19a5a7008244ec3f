# A user's project with old policies, which has Irida in a module that its program loads.
cmake_minimum_required(VERSION 3.10)
project(Plugin LANGUAGES CXX)

find_package(Irida REQUIRED)
add_library(plugin MODULE plugin.cpp)
target_link_libraries(plugin PRIVATE Irida::irida)
add_executable(loader loader.cpp)
target_link_libraries(loader PRIVATE ${CMAKE_DL_LIBS})
