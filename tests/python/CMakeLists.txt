# $HLOFUSE_PYTHON is read when a test runs, since `./dev test` installs JAX after the build.
set(topics files functions hook trial)
if(HLOFUSE_BUILD_EMITTERS)
  list(APPEND topics cuda_plugin)
endif()
foreach(topic IN LISTS topics)
  add_test(NAME Python.${topic} COMMAND sh -c [[exec "${HLOFUSE_PYTHON:-$0}" -B "$1"]]
           $<TARGET_FILE:Python3::Interpreter> ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(Python.${topic} PROPERTIES SKIP_REGULAR_EXPRESSION "Ran 0 tests.*\\(skipped=1\\)"
    ENVIRONMENT "HLOFUSE_BIN=$<TARGET_FILE_DIR:hlofuse>;FAKE_DRIVERS=${PROJECT_BINARY_DIR}/tests/fake_drivers")
endforeach()
