# `tandem redteam` finds its scenarios and their fixtures here, relative to its own binary.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/tandem/redteam)
set(CMAKE_C_FLAGS_RELEASE "")
set(CMAKE_CXX_FLAGS_RELEASE "")

file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.yaml)
foreach(file IN LISTS scenarios)
  cmake_path(GET file FILENAME name)
  configure_file(${file} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} COPYONLY)
endforeach()

# The compiler's own defences are off, so that the faults have their effect without tandem.
function(redteam_fixture name)
  list(TRANSFORM ARGN PREPEND fixtures/)
  add_executable(redteam_${name} ${ARGN})
  set_target_properties(redteam_${name} PROPERTIES OUTPUT_NAME ${name})
  target_compile_options(redteam_${name} PRIVATE -O0 -fno-stack-protector -fcf-protection=none
                                                 -mno-red-zone -U_FORTIFY_SOURCE -D_GNU_SOURCE)
  target_link_options(redteam_${name} PRIVATE -pie)
  add_dependencies(tandem redteam_${name})
endfunction()

redteam_fixture(memory_errors memory_errors.c cue.c)
redteam_fixture(memory_errors_fixed memory_errors.c cue.c)
target_link_options(redteam_memory_errors_fixed PRIVATE -no-pie)
redteam_fixture(heap_errors heap_errors.c cue.c)
redteam_fixture(tolerances tolerances.c cue.c)

foreach(name ipmon_code hidden_memory key_gadgets procfs other_processes tracing)
  redteam_fixture(${name} ${name}.c attempt.c cue.c)
endforeach()
redteam_fixture(hostile_leader hostile_leader.cc attempt.c cue.c)

add_library(redteam_faulty_module MODULE fixtures/faulty_module.c)
set_target_properties(redteam_faulty_module PROPERTIES OUTPUT_NAME faulty_module PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_compile_options(redteam_faulty_module PRIVATE -O0 -U_FORTIFY_SOURCE)
add_dependencies(tandem redteam_faulty_module)

if(TANDEM_TESTS)
  redteam_fixture(register_dump register_dump.c cue.c)
endif()
