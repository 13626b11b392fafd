# Libraries that answer as GPU drivers do, for tests/cli/test_drivers.py.
function(add_fake_driver file_name source)
  string(MAKE_C_IDENTIFIER fake_${file_name} target)
  add_library(${target} MODULE ${source})
  hlofuse_configure(${target})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${file_name} SUFFIX "")
  target_link_libraries(${target} PRIVATE ${ARGN})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
endfunction()

add_fake_driver(libcuda.so.1 cuda_and_hip.cc)
add_fake_driver(libamdhip64.so cuda_and_hip.cc)

# This one is a driver beneath the real loader, built against the real headers.
find_path(LEVEL_ZERO_HEADERS level_zero/ze_ddi.h)
if(LEVEL_ZERO_HEADERS)
  add_fake_driver(libze_fake.so level_zero.cc)
  target_include_directories(fake_libze_fake_so PRIVATE ${PROJECT_BINARY_DIR}/include)
  target_include_directories(fake_libze_fake_so SYSTEM PRIVATE ${LEVEL_ZERO_HEADERS})
  # The loader gives up on a driver that lacks any of its tables.
  foreach(api ze zes zet)
    file(READ ${LEVEL_ZERO_HEADERS}/level_zero/${api}_ddi.h header)
    string(REGEX MATCHALL "${api}Get[A-Za-z]+ProcAddrTable" tables "${header}")
    list(REMOVE_DUPLICATES tables)
    list(FILTER tables EXCLUDE REGEX "^zeGet(Global|Driver|Device)ProcAddrTable$")
    list(TRANSFORM tables REPLACE ".+" "LINKER:--defsym=\\0=LeaveTableEmpty")
    target_link_options(fake_libze_fake_so PRIVATE ${tables})
  endforeach()
endif()
