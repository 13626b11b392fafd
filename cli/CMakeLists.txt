find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(hlofuse analyze.cc files.cc fuse.cc heap.cc input.cc main.cc opt.cc pairs.cc predicates.cc)
target_sources(hlofuse PRIVATE device_choice.cc devices.cc shape.cc)
hlofuse_configure(hlofuse)
target_include_directories(hlofuse PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(hlofuse PRIVATE HLOFUSE_VERSION="${PROJECT_VERSION}")
target_link_libraries(hlofuse PRIVATE hlofuse::fusion absl::cleanup absl::str_format CLI11::CLI11 nlohmann_json::nlohmann_json)
