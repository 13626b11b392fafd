# A project of its own, built against an installed hlofuse.
cmake_minimum_required(VERSION 3.25)
project(sample_backend LANGUAGES CXX)

find_package(hlofuse 0.1 REQUIRED OPTIONAL_COMPONENTS emitters)
add_executable(sample-backend attention_emitter.cc main.cc matmul_emitter.cc mirror.cc)
target_link_libraries(sample-backend PRIVATE hlofuse::fusion)

if(hlofuse_emitters_FOUND)
  add_executable(emit-ptx emit_ptx.cc)
  target_link_libraries(emit-ptx PRIVATE hlofuse::emitters)
endif()
