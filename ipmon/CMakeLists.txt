# IP-MON runs inside other programs, so it has no libc, no writable globals and no vector code.
file(GLOB sources CONFIGURE_DEPENDS */*.cc */*.S)
foreach(shared call_table canonical capture capture_vectors heap_aliases parcel results)
  list(APPEND sources ${PROJECT_SOURCE_DIR}/broker/${shared}.cc)
endforeach()

tandem_freestanding(ipmon ipmon_gate ${sources})
# The parts that tests run on threads of their own process.
add_library(ipmon_hosted STATIC EXCLUDE_FROM_ALL base/context.cc base/epoll_shadow.cc
            lead/file_map.cc lead/own_ports.cc lead/promises.cc stream/outbox_writer.cc
            stream/stream_reader.cc stream/stream_writer.cc stream/turn.cc)
target_link_libraries(ipmon_hosted PUBLIC broker)
target_compile_options(ipmon PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-mgeneral-regs-only>)
# Without vector registers, g++ would clear and copy even small structures with `rep`, which takes
# dozens of cycles to start.
set(small_blocks unrolled_loop:256:noalign,libcall:-1:noalign)
target_compile_options(ipmon PRIVATE
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-mmemset-strategy=${small_blocks};-mmemcpy-strategy=${small_blocks}>")
