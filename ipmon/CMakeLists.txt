# IP-MON runs inside other programs, so it has no libc, no writable globals and no vector code.
file(GLOB sources CONFIGURE_DEPENDS *.cc *.S)
foreach(shared call_table canonical capture capture_vectors results)
  list(APPEND sources ${PROJECT_SOURCE_DIR}/broker/${shared}.cc)
endforeach()

add_executable(ipmon ${sources})
set_target_properties(ipmon PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(ipmon PRIVATE
  -O2 -fvisibility=hidden -fno-stack-protector -fno-sanitize=all -U_FORTIFY_SOURCE
  -U_GLIBCXX_ASSERTIONS -fcf-protection=none -fno-asynchronous-unwind-tables
  "$<$<COMPILE_LANGUAGE:CXX>:-mgeneral-regs-only;-fno-exceptions;-fno-rtti>")
target_link_options(ipmon PRIVATE -nostdlib -static-pie -fno-sanitize=all -Wl,-e,ipmon_gate)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_target_properties(ipmon PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
  target_link_options(ipmon PRIVATE -flto-partition=one)
endif()
