find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# The HTML report's page, style and script become one string.
foreach(part html css js)
  file(READ report/page.${part} page_${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.${part})
endforeach()
string(REPLACE "{{style}}" "${page_css}" page_html "${page_html}")
string(REPLACE "{{script}}" "${page_js}" page_html "${page_html}")
configure_file(report/page.h.in report/page.h @ONLY)

add_executable(hlofuse
  analyze.cc
  device_choice.cc
  devices.cc
  diff.cc
  files.cc
  fuse.cc
  heap.cc
  input.cc
  main.cc
  opt.cc
  outlining.cc
  pairs.cc
  predicates.cc
  report/dot.cc
  report/html.cc
  report/json.cc
  report/report.cc
  report/sources.cc
  report/table.cc
  report/text.cc
  shape.cc
  study/answer.cc
  study/dump_folder.cc
  study/kernel_matching.cc
  study/lookup.cc
  study/near_matches.cc
  study/study.cc
  study/what_if.cc
  terminal.cc
  why.cc
)
# CLI11 is slow to compile, and gains nothing from being optimised.
set_source_files_properties(main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
hlofuse_configure(hlofuse)
target_include_directories(hlofuse PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
target_compile_definitions(hlofuse PRIVATE HLOFUSE_VERSION="${PROJECT_VERSION}")
target_link_libraries(hlofuse PRIVATE hlofuse::fusion absl::cleanup absl::flat_hash_set absl::hash absl::str_format
  CLI11::CLI11 nlohmann_json::nlohmann_json)
