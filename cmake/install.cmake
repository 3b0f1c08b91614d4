# Installs the program (component Runtime) and the libraries that metagate::testing needs, with their
# headers and a package configuration (component Development).
if(NOT PROJECT_IS_TOP_LEVEL OR SKBUILD)
  return()
endif()
include(CMakePackageConfigHelpers)

install(TARGETS metagate COMPONENT Runtime)
get_property(dry_libraries GLOBAL PROPERTY METAGATE_DRY_LIBRARIES)
list(REMOVE_ITEM dry_libraries metagate_dry)
install(TARGETS ${dry_libraries} LIBRARY DESTINATION lib/metagate COMPONENT Runtime)
install(TARGETS metagate_dry EXPORT metagate LIBRARY DESTINATION lib/metagate COMPONENT Runtime)

foreach(folder core io samples sides result conditions check expectations gate report driver testing)
  install(TARGETS metagate_${folder} EXPORT metagate COMPONENT Development)
  install(DIRECTORY src/${folder} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/metagate
    COMPONENT Development FILES_MATCHING PATTERN *.h PATTERN page EXCLUDE)
endforeach()

# toml++ is header-only when fetched, but a library in Debian.
get_target_property(toml_type tomlplusplus::tomlplusplus TYPE)
if(NOT toml_type STREQUAL "INTERFACE_LIBRARY")
  set_property(TARGET metagate_expectations APPEND PROPERTY INTERFACE_LINK_LIBRARIES
    "$<INSTALL_INTERFACE:$<LINK_ONLY:tomlplusplus::tomlplusplus>>")
  set(find_toml "find_dependency(tomlplusplus CONFIG)")
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/metagate)
install(EXPORT metagate NAMESPACE metagate:: FILE metagateTargets.cmake
  DESTINATION ${package_dir} COMPONENT Development)
configure_file(cmake/metagateConfig.cmake.in package/metagateConfig.cmake @ONLY)
# A project that asks for an earlier release keeps working.
write_basic_package_version_file(package/metagateConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir} COMPONENT Development)
