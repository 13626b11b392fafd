# What goes into the Python package beside its sources: two programs that need only the system's own libraries.
if(NOT TARGET hlofuse-emit)
  message(FATAL_ERROR "The Python package needs the emitters, and they need LLVM 19, zlib, zstd and Boost.Context. "
                      "On Debian: llvm-19-dev zlib1g-dev libzstd-dev libboost-context-dev")
endif()
if(BUILD_SHARED_LIBS OR HLOFUSE_ABSEIL_IS_SHARED)
  message(WARNING "This package will work only where the shared libraries that it was built with are installed")
endif()

# LLVM names Z3, of which nothing is used here, and the shared zstd, which not every system has.
target_link_options(hlofuse-emit PRIVATE LINKER:--as-needed)
if(TARGET zstd::libzstd_shared AND TARGET zstd::libzstd_static)
  get_target_property(static_zstd zstd::libzstd_static LOCATION)
  set_target_properties(zstd::libzstd_shared PROPERTIES IMPORTED_LOCATION ${static_zstd})
endif()

install(TARGETS hlofuse hlofuse-emit DESTINATION hlofuse/bin)
