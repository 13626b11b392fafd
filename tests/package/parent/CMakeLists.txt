# Fetches hlofuse from HLOFUSE_URL, checks that it keeps to itself, and builds the sample backend against it.
cmake_minimum_required(VERSION 3.25)
project(parent LANGUAGES CXX)

function(describe_settings result)
  get_directory_property(text COMPILE_OPTIONS)
  foreach(name BUILD_SHARED_LIBS CMAKE_BUILD_TYPE CMAKE_CXX_FLAGS CMAKE_CXX_STANDARD CMAKE_INSTALL_LIBDIR
               CMAKE_POSITION_INDEPENDENT_CODE CMAKE_RUNTIME_OUTPUT_DIRECTORY CMAKE_UNITY_BUILD)
    string(APPEND text " ${name}=${${name}}")
  endforeach()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

include(FetchContent)
describe_settings(before)
FetchContent_Declare(hlofuse GIT_REPOSITORY ${HLOFUSE_URL} GIT_TAG ${HLOFUSE_TAG} OVERRIDE_FIND_PACKAGE)
FetchContent_MakeAvailable(hlofuse)
describe_settings(after)

if(NOT before STREQUAL after)
  message(FATAL_ERROR "hlofuse changed its parent's settings from\n${before}\nto\n${after}")
endif()
get_directory_property(folders DIRECTORY ${hlofuse_SOURCE_DIR} SUBDIRECTORIES)
if(NOT folders STREQUAL "${hlofuse_SOURCE_DIR}/hlo;${hlofuse_SOURCE_DIR}/fusion")
  message(FATAL_ERROR "hlofuse builds more than its two libraries: ${folders}")
endif()
foreach(library hlo fusion)
  get_target_property(options hlofuse::${library} INTERFACE_COMPILE_OPTIONS)
  if(options)
    message(FATAL_ERROR "hlofuse::${library} passes on ${options}")
  endif()
endforeach()

add_subdirectory(${hlofuse_SOURCE_DIR}/examples/backend backend)

# The static libraries must also fit into a plugin.
add_library(plugin MODULE ${hlofuse_SOURCE_DIR}/examples/print_launches.cc)
target_link_libraries(plugin PRIVATE hlofuse::fusion)
