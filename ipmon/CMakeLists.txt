# IP-MON runs inside other programs, so it has no libc, no writable globals and no vector code.
file(GLOB sources CONFIGURE_DEPENDS *.cc *.S)
foreach(shared call_table canonical capture capture_vectors parcel results)
  list(APPEND sources ${PROJECT_SOURCE_DIR}/broker/${shared}.cc)
endforeach()

tandem_freestanding(ipmon ipmon_gate ${sources})
target_compile_options(ipmon PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-mgeneral-regs-only>)
