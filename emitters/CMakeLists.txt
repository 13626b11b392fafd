find_package(nlohmann_json REQUIRED)

# What runs a folder of PTX needs no LLVM.
hlofuse_link_headers(emitters)
add_library(hlofuse_launch launch/array_layout.cc launch/cuda.cc launch/npy.cc launch/program.cc launch/run.cc)
add_library(hlofuse::launch ALIAS hlofuse_launch)
hlofuse_configure(hlofuse_launch)
set_target_properties(hlofuse_launch PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(hlofuse_launch PUBLIC hlofuse::hlo PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ${CMAKE_DL_LIBS})

if(NOT HLOFUSE_BUILD_EMITTERS)
  return()
endif()

hlofuse_add_library(emitters
  compile.cc
  element/bitcasts.cc
  element/complex_ops.cc
  element/dots.cc
  element/evaluator.cc
  element/float_ops.cc
  element/inner_reductions.cc
  element/integer_ops.cc
  element/moves.cc
  element/narrow_floats.cc
  element/packed_floats.cc
  element/scalar_ops.cc
  emit.cc
  group.cc
  host/access_meter.cc
  host/executor.cc
  host/retarget.cc
  host/threads.cc
  host/twins.cc
  ir/code.cc
  ir/gpu.cc
  ir/instructions.cc
  ir/memory.cc
  ir/types.cc
  ir/words.cc
  kernel/block.cc
  kernel/concatenate.cc
  kernel/fold.cc
  kernel/in_place_update.cc
  kernel/kernel.cc
  kernel/long_scan.cc
  kernel/loop.cc
  kernel/pairs.cc
  kernel/reduction.cc
  kernel/scan.cc
  kernel/scatter.cc
  kernel/segments.cc
  kernel/selection.cc
  kernel/spread.cc
  kernel/top_k.cc
  kernel/top_k_teams.cc
  kernel/while.cc
  layout_check.cc
  libdevice.cc
  packing.cc
  ptx.cc
  steps.cc
  xla_module.cc
)
# A program starts much sooner with LLVM's static libraries than with the shared one.
llvm_map_components_to_libnames(llvm_libraries AsmParser Linker NVPTXCodeGen OrcJIT Passes nativecodegen)
target_include_directories(hlofuse_emitters SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(hlofuse_emitters PUBLIC hlofuse::fusion hlofuse::launch
                      PRIVATE absl::flat_hash_set Boost::context Threads::Threads ${llvm_libraries})
