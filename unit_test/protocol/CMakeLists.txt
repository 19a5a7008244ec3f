include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
set(CMAKE_REQUIRED_LINK_OPTIONS -fsanitize=thread)
check_cxx_source_compiles("int main() {}" Irida_HAS_THREAD_SANITIZER)
if(NOT Irida_HAS_THREAD_SANITIZER)
  message(WARNING "SKIPPED: the test of the protocols, since this build cannot use ThreadSanitizer")
  return()
endif()

set(weakened "${CMAKE_CURRENT_BINARY_DIR}/weakened")
file(GLOB_RECURSE headers "${PROJECT_SOURCE_DIR}/co*/src/impl/*.hpp")
add_custom_command(OUTPUT "${weakened}/without.hpp" DEPENDS weaken.py ${headers}
                   COMMAND "${Irida_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/weaken.py" "${weakened}")

irida_add_program(irida_test_protocols threads.cpp)
irida_add_program(irida_test_weakened_protocols threads.cpp "${weakened}/without.hpp")
target_include_directories(irida_test_weakened_protocols BEFORE PRIVATE "${weakened}")
set_target_properties(irida_test_weakened_protocols PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
foreach(target irida_test_protocols irida_test_weakened_protocols)
  # GCC warns that ThreadSanitizer ignores fences. The only one here is in a barrier's packets.
  target_compile_options(${target} PRIVATE -fsanitize=thread -O1 $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  target_link_options(${target} PRIVATE -fsanitize=thread)
endforeach()
irida_add_script_test(protocols "${Irida_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/test_protocols.py"
                      $<TARGET_FILE:irida_test_protocols> $<TARGET_FILE:irida_test_weakened_protocols>)
