# The installed package: the library, its headers, and the files for find_package(Irida).

include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/Irida")
set(header_sets "")
get_target_property(names irida INTERFACE_HEADER_SETS)
foreach(name IN LISTS names)
  list(APPEND header_sets FILE_SET ${name} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/irida")
endforeach()

install(TARGETS irida EXPORT IridaTargets ${header_sets})
install(EXPORT IridaTargets NAMESPACE Irida:: DESTINATION "${package_dir}")

# What a static Irida needs of BLAS: the libraries by name, the folders that had them here, and flags.
set(blas_items "")
set(blas_hints "")
foreach(item IN LISTS Irida_BLAS_LIBRARIES)
  if(IS_ABSOLUTE "${item}")
    cmake_path(GET item PARENT_PATH directory)
    cmake_path(GET item FILENAME item)
    string(REGEX REPLACE "^lib(.+)\\.so$" "\\1" item "${item}")
    if(NOT directory IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
      list(APPEND blas_hints "${directory}")
    endif()
  endif()
  list(APPEND blas_items "${item}")
endforeach()
get_target_property(library_type irida TYPE)

configure_package_config_file(cmake/IridaConfig.cmake.in "${PROJECT_BINARY_DIR}/IridaConfig.cmake"
                              INSTALL_DESTINATION "${package_dir}")
write_basic_package_version_file("${PROJECT_BINARY_DIR}/IridaConfigVersion.cmake"
                                 COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/IridaConfig.cmake"
              "${PROJECT_BINARY_DIR}/IridaConfigVersion.cmake" DESTINATION "${package_dir}")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES [[/\.git/]] [[/\.deps/]] "^${PROJECT_SOURCE_DIR}/build/")
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
  include(CPack)
endif()
