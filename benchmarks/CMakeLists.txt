find_package(benchmark REQUIRED)

add_executable(hlofuse-benchmarks heap_meter.cc phases.cc)
hlofuse_configure(hlofuse-benchmarks)
target_link_libraries(hlofuse-benchmarks PRIVATE hlofuse_test_modules benchmark::benchmark)

add_test(NAME Benchmarks COMMAND hlofuse-benchmarks --benchmark_filter=/chain_1000$ --benchmark_min_time=0.001)
set_tests_properties(Benchmarks PROPERTIES PASS_REGULAR_EXPRESSION "print/chain_1000 .*heap_bytes")
