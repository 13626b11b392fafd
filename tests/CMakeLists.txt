find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# The benchmarks use these too.
add_library(hlofuse_test_modules STATIC support/random_fusions.cc support/random_loops.cc support/random_module.cc
                                       support/random_patterns.cc support/random_schedule.cc support/random_stencils.cc)
hlofuse_configure(hlofuse_test_modules)
target_include_directories(hlofuse_test_modules PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(hlofuse_test_modules PUBLIC HLOFUSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(hlofuse_test_modules PUBLIC hlofuse::fusion)

add_executable(random-module support/print_random_module.cc)
target_link_libraries(random-module PRIVATE hlofuse_test_modules)

add_executable(hlofuse-tests
  file_tests.cc
  fusion/backend_test.cc
  fusion/blueprint_test.cc
  fusion/calls_test.cc
  fusion/descending_queue_test.cc
  fusion/device_test.cc
  fusion/existing_fusions_test.cc
  fusion/explain_test.cc
  fusion/indexing_test.cc
  fusion/plan_properties_test.cc
  fusion/large_modules_test.cc
  fusion/live_bytes_test.cc
  fusion/native_plans_test.cc
  fusion/reasons_test.cc
  fusion/scheduled_test.cc
  fusion/summary_test.cc
  fusion/xla_answers_test.cc
  hlo/builder_test.cc
  hlo/data_movement_test.cc
  hlo/source_map_test.cc
  hlo/text_test.cc
  hlo/tiled_bitcast_test.cc
  support/directives.cc
  support/plan_checks.cc
)
target_link_libraries(hlofuse-tests PRIVATE hlofuse_test_modules GTest::gmock Threads::Threads)

foreach(target random-module hlofuse-tests)
  hlofuse_configure(${target})
endforeach()
# Optimising the tests' own code costs far more time than it saves.
target_compile_options(hlofuse-tests PRIVATE -O0)

add_subdirectory(fuzz)

include(GoogleTest)
gtest_discover_tests(hlofuse-tests DISCOVERY_MODE PRE_TEST)
if(HLOFUSE_BUILD_CLI)
  add_test(NAME CommandLine COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_command_line.py)
  add_test(NAME JaxScripts COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/scripts/test_jax_scripts.py)
  set_tests_properties(JaxScripts PROPERTIES SKIP_REGULAR_EXPRESSION "OK \\(skipped=")
  set_tests_properties(CommandLine JaxScripts PROPERTIES ENVIRONMENT HLOFUSE=$<TARGET_FILE:hlofuse>)
endif()

if(HLOFUSE_BUILD_CLI)
  add_subdirectory(fake_drivers)
  foreach(topic analyze devices diff dot drivers limits memory profile shape sharding step why)
    add_test(NAME CommandLine.${topic} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_${topic}.py)
    set_tests_properties(CommandLine.${topic} PROPERTIES
      ENVIRONMENT "HLOFUSE=$<TARGET_FILE:hlofuse>;FAKE_DRIVERS=${CMAKE_CURRENT_BINARY_DIR}/fake_drivers")
  endforeach()

  # Debian's Selenium is for Debian's Python, which need not be the first on the path.
  function(has_selenium result python)
    execute_process(COMMAND ${python} -c "import selenium" RESULT_VARIABLE failed ERROR_QUIET)
    if(failed)
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endfunction()
  find_program(HLOFUSE_BROWSER_PYTHON python3 VALIDATOR has_selenium)
  if(HLOFUSE_BROWSER_PYTHON)
    add_test(NAME CommandLine.page COMMAND ${HLOFUSE_BROWSER_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_page.py)
    set_tests_properties(CommandLine.page PROPERTIES ENVIRONMENT HLOFUSE=$<TARGET_FILE:hlofuse>)
  else()
    message(STATUS "hlofuse: the HTML report's tests are left out, since no python3 has Selenium")
  endif()
endif()

if(HLOFUSE_BUILD_EMITTERS)
  add_subdirectory(emitters)
endif()
if(HLOFUSE_BUILD_CLI)
  add_subdirectory(python)
endif()
if(HLOFUSE_INSTALL)
  add_subdirectory(package)
endif()
