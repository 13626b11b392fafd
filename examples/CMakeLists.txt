add_executable(print-launches print_launches.cc)
hlofuse_configure(print-launches)
target_link_libraries(print-launches PRIVATE hlofuse::fusion)

add_test(NAME Example COMMAND print-launches)
set_tests_properties(Example PROPERTIES PASS_REGULAR_EXPRESSION "^reduction, [^\n]* reduce[^\n]*\nloop, [^\n]* divide[^\n]*\n$")
