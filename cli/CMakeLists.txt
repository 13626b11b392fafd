find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

# The HTML report's page, style and scripts become one string. A page that is one file cannot import, so the scripts
# are joined, each after those that it imports, and their top-level names must differ.
set(page_scripts dom format data route search summary flame roofline memory columns table details main)
list(TRANSFORM page_scripts APPEND .js)
set(page_js "")
foreach(file IN LISTS page_scripts ITEMS page.css page.html)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page/${file})
endforeach()
foreach(file IN LISTS page_scripts)
  file(READ report/page/${file} script)
  string(REGEX REPLACE "\nimport [^;]*;" "" script "${script}")
  string(REPLACE "\nexport " "\n" script "${script}")
  string(APPEND page_js "${script}")
endforeach()
file(READ report/page/page.css page_css)
file(READ report/page/page.html page_html)
string(REPLACE "{{style}}" "${page_css}" page_html "${page_html}")
string(REPLACE "{{script}}" "${page_js}" page_html "${page_html}")
configure_file(report/page/page.h.in report/page.h @ONLY)

# What the programs share.
add_library(hlofuse_cli STATIC device_choice.cc files.cc input.cc kernels/folders.cc)
hlofuse_configure(hlofuse_cli)
target_include_directories(hlofuse_cli PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(hlofuse_cli PUBLIC HLOFUSE_VERSION="${PROJECT_VERSION}")
target_link_libraries(hlofuse_cli PUBLIC hlofuse::fusion hlofuse::launch absl::cleanup CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(hlofuse
  analyze.cc
  devices.cc
  diff.cc
  fuse.cc
  heap.cc
  main.cc
  opt.cc
  outlining.cc
  pairs.cc
  predicates.cc
  report/dot.cc
  report/html.cc
  report/json.cc
  report/launch.cc
  report/report.cc
  report/sources.cc
  report/summary.cc
  report/table.cc
  report/text.cc
  report/writers.cc
  shape.cc
  study/answer.cc
  study/dump_folder.cc
  study/kernel_pairing.cc
  study/lookup.cc
  study/near_matches.cc
  study/preparation.cc
  study/profile.cc
  study/study.cc
  study/trace.cc
  study/what_if.cc
  terminal.cc
  why.cc
)
target_include_directories(hlofuse PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(hlofuse PRIVATE absl::flat_hash_set absl::hash absl::str_format ZLIB::ZLIB)

add_executable(hlofuse-launch kernels/launch.cc)
set(programs hlofuse hlofuse-launch)
if(HLOFUSE_BUILD_EMITTERS)
  add_executable(hlofuse-emit kernels/emit.cc kernels/blueprints.cc kernels/xla.cc)
  target_link_libraries(hlofuse-emit PRIVATE hlofuse::emitters)
  list(APPEND programs hlofuse-emit)
endif()
foreach(program IN LISTS programs)
  hlofuse_configure(${program})
  target_link_libraries(${program} PRIVATE hlofuse_cli)
  # So that hlofuse-launch can be copied to another machine, and all of them start sooner.
  if(PROJECT_IS_TOP_LEVEL AND NOT BUILD_SHARED_LIBS AND NOT HLOFUSE_ABSEIL_IS_SHARED)
    target_link_options(${program} PRIVATE -static-libstdc++ LINKER:--gc-sections)
  endif()
endforeach()
# CLI11 is slow to compile, and gains nothing from being optimised.
set_source_files_properties(main.cc kernels/emit.cc kernels/launch.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
# The linker keeps one copy of each std::string function for the whole program, and it may be this file's.
set_property(SOURCE main.cc APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
# Instrumented, the rest takes longer to optimise than its tests take to run.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  foreach(program IN LISTS programs)
    target_compile_options(${program} PRIVATE -O0)
  endforeach()
endif()
