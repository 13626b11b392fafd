# What find_package(hlofuse) reads.
include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/hlofuse-targets.cmake)

# The emitters link LLVM, so they are loaded only for a project that asks for them.
set(hlofuse_emitters_FOUND FALSE)
if("emitters" IN_LIST hlofuse_FIND_COMPONENTS AND EXISTS ${CMAKE_CURRENT_LIST_DIR}/hlofuse-emitters-targets.cmake)
  enable_language(C)  # LLVM's package needs it.
  find_package(LLVM 19.1 CONFIG QUIET HINTS /usr/lib/llvm-19)
  find_package(Boost CONFIG QUIET COMPONENTS context)
  if(LLVM_FOUND AND Boost_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/hlofuse-emitters-targets.cmake)
    set(hlofuse_emitters_FOUND TRUE)
  endif()
endif()
if(hlofuse_FIND_REQUIRED_emitters AND NOT hlofuse_emitters_FOUND)
  set(hlofuse_FOUND FALSE)
  set(hlofuse_NOT_FOUND_MESSAGE "Its emitters need LLVM 19 and Boost.Context, both here and where hlofuse was built.")
endif()
