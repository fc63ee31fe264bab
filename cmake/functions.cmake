# Most of the compiler's time goes into headers, so the sources of a folder are compiled in batches.
# Names in their anonymous namespaces must therefore differ.
function(tandem_batch target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TANDEM_BATCHES} UNITY_BUILD_BATCH_SIZE 12)
  # g++ takes an included source for a header.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endfunction()

# One library for one folder: all of its sources, and the libraries that it may include.
function(tandem_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
  tandem_batch(${name})
endfunction()

# Builds `file` into `target` as the bytes between the symbols `<symbol>_begin` and `<symbol>_end`.
function(tandem_embed target symbol file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.S)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embed.S.in ${source} @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
endfunction()

# A position-independent program without libc, which ghumvee loads by itself.
function(tandem_freestanding name entry)
  add_executable(${name} ${ARGN} ${PROJECT_SOURCE_DIR}/broker/builtins.S)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${name} PRIVATE
    -O2 -fvisibility=hidden -fno-stack-protector -fno-sanitize=all -U_FORTIFY_SOURCE
    -U_GLIBCXX_ASSERTIONS -fcf-protection=none -fno-asynchronous-unwind-tables
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>")
  target_link_options(${name} PRIVATE -nostdlib -static-pie -fno-sanitize=all -Wl,-e,${entry})
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set_target_properties(${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
    target_link_options(${name} PRIVATE -flto-partition=one)
  endif()
endfunction()
