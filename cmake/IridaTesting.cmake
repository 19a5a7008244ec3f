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
endif()

# irida_add_test(name RANKS n [THREADS n] [ENVIRONMENT NAME=value] COMMAND target argument...)
function(irida_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "RANKS;THREADS;ENVIRONMENT" "COMMAND")
  if(NOT Irida_ENABLE_TESTS)
    return()
  endif()
  if(NOT arg_THREADS)
    set(arg_THREADS 1)
  endif()
  list(POP_FRONT arg_COMMAND target)
  set(name "${name}.ranks${arg_RANKS}.threads${arg_THREADS}")
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${arg_RANKS}
                                ${MPIEXEC_PREFLAGS} $<TARGET_FILE:${target}> ${arg_COMMAND})
  math(EXPR cores "${arg_RANKS} * ${arg_THREADS}")
  set_tests_properties(
    ${name} PROPERTIES TIMEOUT 600 PROCESSORS ${cores} ENVIRONMENT
                       "${Irida_TEST_ENVIRONMENT};OMP_NUM_THREADS=${arg_THREADS};${arg_ENVIRONMENT}")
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

# The script gets the MPI launcher and the targets' programs as its arguments.
function(irida_add_python_test name script)
  if(Irida_ENABLE_TESTS)
    list(TRANSFORM ARGN REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE programs)
    irida_add_script_test(${name} "${Irida_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/${script}"
                          "${MPIEXEC_EXECUTABLE}" ${programs})
  endif()
endfunction()
