# The libFuzzer targets of `./dev fuzz`. Each has a folder of first inputs in seeds/ of the build.
set(seeds ${PROJECT_BINARY_DIR}/seeds)
add_custom_target(fuzzers)

function(tandem_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;SEEDS")
  add_executable(fuzz_${name} entry.cc ${name}.cc ${arg_SOURCES})
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LIBRARIES})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
  file(MAKE_DIRECTORY ${seeds}/${name})
  file(COPY ${arg_SEEDS} DESTINATION ${seeds}/${name})
endfunction()

file(GLOB presets ${PROJECT_SOURCE_DIR}/policies/*.yaml)
file(GLOB configs ${PROJECT_SOURCE_DIR}/configs/*.yaml)
tandem_fuzzer(capture SOURCES ../unit/broker/capture_trial.cc LIBRARIES broker)
tandem_fuzzer(stream SOURCES ${PROJECT_SOURCE_DIR}/ghumvee/core/tasks/domain.cc LIBRARIES report)
tandem_fuzzer(outbox LIBRARIES courier)
tandem_fuzzer(elf LIBRARIES config)
tandem_fuzzer(policy LIBRARIES policies SEEDS ${presets})
tandem_fuzzer(config LIBRARIES config SEEDS ${configs})
tandem_fuzzer(recording LIBRARIES recording
              SEEDS ${PROJECT_SOURCE_DIR}/tests/fixtures/recordings/version-1.rec)

add_custom_command(
  OUTPUT ${seeds}/elf/library.so
  COMMAND ${CMAKE_C_COMPILER} -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro,--build-id=none
          -o ${seeds}/elf/library.so ${CMAKE_CURRENT_SOURCE_DIR}/elf_seed.S
  DEPENDS elf_seed.S)
target_sources(fuzz_elf PRIVATE ${seeds}/elf/library.so)

# The examples of the reference pages use the keys that presets and ready configs do not.
foreach(name_and_page "policy;policies" "config;configuration")
  list(POP_FRONT name_and_page name page)
  file(READ ${PROJECT_SOURCE_DIR}/docs/${page}.md text)
  string(REGEX MATCHALL "```yaml\n[^`]*" examples "${text}")
  foreach(example IN LISTS examples)
    string(MD5 hash "${example}")
    string(REPLACE "```yaml\n" "" example "${example}")
    file(WRITE ${seeds}/${name}/${hash}.yaml "${example}")
  endforeach()
endforeach()
file(GLOB rule_files ${PROJECT_SOURCE_DIR}/policies/rules/*.rules
     ${PROJECT_SOURCE_DIR}/tests/fixtures/variants/*.rules)
tandem_fuzzer(rules LIBRARIES policies SEEDS ${rule_files})
