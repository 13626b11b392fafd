# What `cmake --install` and `cpack` put in place.
include(CMakePackageConfigHelpers)

# The public headers, and those that declare the types which their functions take and return.
set(hlo_headers
  builder.h instruction_view.h module.h parser.h passes.h printer.h tiled_bitcast.h verifier.h
  arena.h attribute.def attribute.h call_sites.h dimension_set.h element_type.def element_type.h ids.h instruction.h
  opcode.def opcode.h shape.h shape_table.h)
set(fusion_headers
  backend.h device.h explain.h fusibility.h indexing.h kernels.h memory.h plan.h prepare.h
  kernel_plan.h reason.def target.h tiling.h verdict.h)

foreach(name hlo fusion)
  list(TRANSFORM ${name}_headers PREPEND ${name}/)
  install(FILES ${${name}_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hlofuse/${name})
  set_target_properties(hlofuse_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS hlofuse_${name} EXPORT hlofuse INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endforeach()

foreach(target hlofuse hlofuse-emit hlofuse-launch)
  if(TARGET ${target})
    install(TARGETS ${target})
  endif()
endforeach()
install(FILES LICENSE TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hlofuse)
install(EXPORT hlofuse NAMESPACE hlofuse:: FILE hlofuse-targets.cmake DESTINATION ${package_folder})
if(TARGET hlofuse_emitters)
  install(FILES emitters/group.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hlofuse/emitters)
  set_target_properties(hlofuse_emitters PROPERTIES EXPORT_NAME emitters)
  install(TARGETS hlofuse_emitters hlofuse_launch EXPORT hlofuse-emitters)
  install(EXPORT hlofuse-emitters NAMESPACE hlofuse:: FILE hlofuse-emitters-targets.cmake DESTINATION ${package_folder})
elseif(BUILD_SHARED_LIBS AND TARGET hlofuse-launch)
  install(TARGETS hlofuse_launch)
endif()
write_basic_package_version_file(hlofuse-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/hlofuse-config.cmake ${PROJECT_BINARY_DIR}/hlofuse-config-version.cmake
        DESTINATION ${package_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The hlofuse maintainers")
  set(CPACK_PACKAGE_DESCRIPTION "A program and a C++ library that form the GPU kernels of an HLO module.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libabsl-dev)  # Only linking needs it.
  include(CPack)
endif()
