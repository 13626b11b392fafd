# The compiler settings of every target of ours.
function(hlofuse_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF COMPILE_WARNING_AS_ERROR ${HLOFUSE_WARNINGS_AS_ERRORS})
  # Fused multiply-adds would let costs, and so plans, differ between machines.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC 12 raises these inside std::string and absl::InlinedVector.
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-maybe-uninitialized -Wno-uninitialized)
  endif()
endfunction()

# Lets the current folder's headers be included as "hlofuse/NAME/...".
function(hlofuse_link_headers name)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/hlofuse)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/include/hlofuse/${name} SYMBOLIC)
endfunction()

# Makes hlofuse::NAME from the current folder.
function(hlofuse_add_library name)
  hlofuse_link_headers(${name})
  add_library(hlofuse_${name} ${ARGN})
  add_library(hlofuse::${name} ALIAS hlofuse_${name})
  target_include_directories(hlofuse_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
  hlofuse_configure(hlofuse_${name})
  # A backend is often a plugin, so even the static library is position-independent; GCC must still inline within it.
  set_target_properties(hlofuse_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON
                        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_options(hlofuse_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  # A whole library is one unit, in which GCC would run out of its budget for inlining before it reached the hot loops.
  target_compile_options(hlofuse_${name} PRIVATE
    $<$<AND:$<CXX_COMPILER_ID:GNU>,$<CONFIG:Release>>:--param=inline-unit-growth=100>)
endfunction()
