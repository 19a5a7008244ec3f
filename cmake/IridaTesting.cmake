# Registering tests. Each function does nothing unless Irida_ENABLE_TESTS is on.

# Lets ranks outnumber cores, under Open MPI 4 and 5, and keeps idle threads from spinning.
set(Irida_TEST_ENVIRONMENT
    OMPI_ALLOW_RUN_AS_ROOT=1
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1
    OMPI_MCA_hwloc_base_binding_policy=none
    OMPI_MCA_mpi_yield_when_idle=1
    OMPI_MCA_odls_base_sigkill_timeout=0
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    PRTE_MCA_hwloc_default_binding_policy=none
    OMP_PROC_BIND=false
    OMP_WAIT_POLICY=passive
    PYTHONDONTWRITEBYTECODE=1
    KOKKOS_DISABLE_WARNINGS=1)

if(Irida_ENABLE_TESTS)
  find_program(Irida_PYTHON python3 HINTS /usr/bin REQUIRED)
  set(Irida_LAUNCH "${PROJECT_BINARY_DIR}/launch")
  list(JOIN MPIEXEC_PREFLAGS " " launcher_flags)
  configure_file("${PROJECT_SOURCE_DIR}/unit_test/launch.in" "${Irida_LAUNCH}" @ONLY)
endif()

# irida_add_test(name [QUICK] RANKS n [THREADS n] [ENVIRONMENT NAME=value...] COMMAND target argument...)
#
# A QUICK test has the label "quick". It is meant for slow devices too, so it leaves its time limit to
# `ctest --timeout`.
function(irida_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "QUICK" "RANKS;THREADS" "ENVIRONMENT;COMMAND")
  if(NOT Irida_ENABLE_TESTS)
    return()
  endif()
  if(NOT arg_THREADS)
    set(arg_THREADS 1)
  endif()
  list(POP_FRONT arg_COMMAND target)
  set(name "${name}.ranks${arg_RANKS}.threads${arg_THREADS}")
  add_test(NAME ${name} COMMAND "${Irida_LAUNCH}" ${arg_RANKS} $<TARGET_FILE:${target}> ${arg_COMMAND})
  math(EXPR cores "${arg_RANKS} * ${arg_THREADS}")
  set_tests_properties(
    ${name} PROPERTIES PROCESSORS ${cores} ENVIRONMENT
                       "${Irida_TEST_ENVIRONMENT};OMP_NUM_THREADS=${arg_THREADS};${arg_ENVIRONMENT}")
  if(Kokkos_ENABLE_CUDA OR Kokkos_ENABLE_HIP)
    # Each job's kernels count on the whole GPU, so two jobs at once can block each other.
    set_tests_properties(${name} PROPERTIES RESOURCE_LOCK gpu)
  endif()
  if(arg_QUICK)
    set_tests_properties(${name} PROPERTIES LABELS quick)
  else()
    set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  endif()
endfunction()

# irida_add_script_test(name command...): a test that starts its own ranks. It runs alone, since
# some of these watch /dev/shm, have very short time-outs, or compile.
function(irida_add_script_test name)
  if(Irida_ENABLE_TESTS)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES TIMEOUT 1200 RUN_SERIAL ON SKIP_RETURN_CODE 77 ENVIRONMENT
                                            "${Irida_TEST_ENVIRONMENT};OMP_NUM_THREADS=1")
  endif()
endfunction()

# The script gets the script that launches ranks, and the targets' programs as its arguments.
function(irida_add_python_test name script)
  if(Irida_ENABLE_TESTS)
    list(TRANSFORM ARGN REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE programs)
    irida_add_script_test(${name} "${Irida_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/${script}"
                          "${Irida_LAUNCH}" ${programs})
  endif()
endfunction()
