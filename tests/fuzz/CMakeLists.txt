add_library(hlofuse_fuzz_targets STATIC launch_files.cc mutate.cc parsers.cc planning.cc)
hlofuse_configure(hlofuse_fuzz_targets)
target_compile_options(hlofuse_fuzz_targets PRIVATE -O0)
target_link_libraries(hlofuse_fuzz_targets PUBLIC hlofuse_test_modules hlofuse::launch)

target_sources(hlofuse-tests PRIVATE replay_test.cc)
target_link_libraries(hlofuse-tests PRIVATE hlofuse_fuzz_targets)

function(hlofuse_add_fuzzer name function byte_edit_percent)
  add_executable(fuzz-${name} libfuzzer.cc)
  hlofuse_configure(fuzz-${name})
  target_compile_definitions(fuzz-${name} PRIVATE HLOFUSE_FUZZ_TARGET=${function}
                                                  HLOFUSE_BYTE_EDIT_PERCENT=${byte_edit_percent})
  target_link_libraries(fuzz-${name} PRIVATE hlofuse_fuzz_targets -fsanitize=fuzzer)
endfunction()

# `./dev fuzz` builds all the code for coverage, without which a fuzzer is blind.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  hlofuse_add_fuzzer(launch-files FuzzLaunchFiles 100)
  hlofuse_add_fuzzer(parsers FuzzParsers 75)
  hlofuse_add_fuzzer(planning FuzzPlanning 10)
endif()
