# Installs the program (component Runtime) and the libraries that metagate::testing needs, with their
# headers and a package configuration (component Development).
if(NOT PROJECT_IS_TOP_LEVEL OR SKBUILD)
  return()
endif()
include(CMakePackageConfigHelpers)

install(TARGETS metagate COMPONENT Runtime)

foreach(folder core io samples check report testing)
  install(TARGETS metagate_${folder} EXPORT metagate COMPONENT Development)
  install(DIRECTORY src/${folder} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/metagate
    COMPONENT Development FILES_MATCHING PATTERN *.h PATTERN page EXCLUDE)
endforeach()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/metagate)
install(EXPORT metagate NAMESPACE metagate:: FILE metagateTargets.cmake
  DESTINATION ${package_dir} COMPONENT Development)
write_basic_package_version_file(metagateConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/metagateConfig.cmake ${PROJECT_BINARY_DIR}/metagateConfigVersion.cmake
  DESTINATION ${package_dir} COMPONENT Development)
