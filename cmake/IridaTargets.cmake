# Helpers for Irida's own targets.

function(irida_set_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow)
  if(Irida_ENABLE_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  else()
    # A switch that forgets an enumerator is a bug, so this warning is always an error.
    target_compile_options(${target} PRIVATE -Werror=switch)
  endif()
endfunction()

# Makes every header under `directory` a public header of the library, in the file set `name`.
function(irida_add_headers name directory)
  cmake_path(ABSOLUTE_PATH directory)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${directory}/*.hpp")
  target_sources(irida PUBLIC FILE_SET ${name} TYPE HEADERS BASE_DIRS "${directory}" FILES ${headers})
endfunction()

# irida_add_program(name source...)
function(irida_add_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE Irida::irida)
  irida_set_warnings(${name})
endfunction()
