find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# One binary for each folder of unit/, linked to the library of the same name.
foreach(area broker courier ipmon tasks policies image report config evidence recording delivery
             masking operations units)
  file(GLOB sources CONFIGURE_DEPENDS unit/${area}/*.cc)
  if(sources)
    add_executable(${area}_tests ${sources})
    string(REGEX REPLACE "^ipmon$" "ipmon_hosted;base" library ${area})
    string(REGEX REPLACE "^image$" "image;config" library "${library}")
    target_link_libraries(${area}_tests PRIVATE ${library} GTest::gmock GTest::gtest_main rapidcheck)
    target_compile_options(${area}_tests PRIVATE -O0)
    tandem_batch(${area}_tests)
    target_compile_definitions(${area}_tests PRIVATE TANDEM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    gtest_discover_tests(${area}_tests PROPERTIES TIMEOUT 120)
  endif()
endforeach()

add_subdirectory(fixtures)

file(GLOB sources CONFIGURE_DEPENDS differential/*.cc)
add_executable(differential_probe ${sources})
target_link_libraries(differential_probe PRIVATE base broker)
target_compile_options(differential_probe PRIVATE -O1)
tandem_batch(differential_probe)

# The tests that run the tandem command, as a user would.
file(GLOB sources CONFIGURE_DEPENDS harness/*.cc system/*.cc)
add_executable(system_tests ${sources})
target_link_libraries(system_tests PRIVATE image nlohmann_json::nlohmann_json GTest::gmock
                                           GTest::gtest_main)
target_compile_options(system_tests PRIVATE -O0)
tandem_batch(system_tests)
target_compile_definitions(system_tests PRIVATE TANDEM_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                TANDEM_BUILD_DIR="${PROJECT_BINARY_DIR}")
set_target_properties(system_tests PROPERTIES LINK_DEPENDS "${fixture_sources}")
add_dependencies(system_tests fixtures go_fixtures request_load differential_probe)

# The harness has time limits of its own, which say more. `./dev test` leaves out the label "long"
# unless TANDEM_TEST_FULL=1.
set(alone "*StandsAnExploitEachSecond")
gtest_discover_tests(system_tests NO_PRETTY_VALUES TEST_FILTER "-Long*/*:${alone}"
                     PROPERTIES TIMEOUT 1800)
gtest_discover_tests(system_tests NO_PRETTY_VALUES TEST_FILTER "Long*/*"
                     PROPERTIES TIMEOUT 1800 LABELS long)
# An exploit cuts off the requests in flight, so the share that is served falls with the throughput.
gtest_discover_tests(system_tests TEST_FILTER "${alone}" PROPERTIES TIMEOUT 1800 RUN_SERIAL ON)
