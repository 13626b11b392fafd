# What find_package(hlofuse) reads.
include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/hlofuse-targets.cmake)
