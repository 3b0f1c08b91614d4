# The engine as the Python package carries it, in metagate/bin. pip removes a build's environment and
# a wheel travels, so the engine needs no shared library but the C library and zlib.
if(NOT SKBUILD)
  return()
endif()

get_directory_property(imported_targets IMPORTED_TARGETS)
foreach(target IN LISTS imported_targets)
  get_target_property(type ${target} TYPE)
  if(target MATCHES "^absl::" AND type STREQUAL "SHARED_LIBRARY")
    get_target_property(shared ${target} LOCATION)
    string(REGEX REPLACE "\\.so[.0-9]*$" ".a" static ${shared})
    if(EXISTS ${static})
      set_target_properties(${target} PROPERTIES
        IMPORTED_CONFIGURATIONS "" IMPORTED_LOCATION ${static} IMPORTED_LOCATION_RELEASE ${static})
    endif()
  elseif(target STREQUAL "tomlplusplus::tomlplusplus")
    # Without these options it is header-only, and --as-needed drops its library.
    set_target_properties(${target} PROPERTIES INTERFACE_COMPILE_OPTIONS "")
  endif()
endforeach()

# Debian's static Abseil is not position-independent.
target_link_options(metagate PRIVATE -no-pie -static-libstdc++ -static-libgcc LINKER:--as-needed)
# An Abseil that is only shared is looked for where it was found.
set_target_properties(metagate PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS metagate RUNTIME DESTINATION metagate/bin COMPONENT wheel)
get_property(dry_libraries GLOBAL PROPERTY METAGATE_DRY_LIBRARIES)
install(TARGETS ${dry_libraries} LIBRARY DESTINATION metagate/bin/dry COMPONENT wheel)
