add_executable(hlofuse-emitter-tests
  ../support/execution.cc
  complex_test.cc
  group_test.cc
  instructions_test.cc
  kernels_test.cc
  ptx_test.cc
  random_modules_test.cc
  scalar_ops_test.cc
  schedules_test.cc
  takeovers_test.cc
)
hlofuse_configure(hlofuse-emitter-tests)
target_link_libraries(hlofuse-emitter-tests PRIVATE hlofuse_test_modules hlofuse::emitters GTest::gmock_main)
gtest_discover_tests(hlofuse-emitter-tests DISCOVERY_MODE PRE_TEST)

if(HLOFUSE_BUILD_CLI)
  foreach(name emit emit_xla)
    add_test(NAME CommandLine.${name} COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tests/cli/test_${name}.py)
    set_tests_properties(CommandLine.${name} PROPERTIES
      ENVIRONMENT "HLOFUSE=$<TARGET_FILE:hlofuse>;FAKE_DRIVERS=${PROJECT_BINARY_DIR}/tests/fake_drivers")
  endforeach()
endif()
