file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
metagate_folder(cli SOURCES ${sources}
  PUBLIC metagate::driver metagate::native
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

add_executable(metagate main.cc)
set_target_properties(metagate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
metagate_set_defaults(metagate)

# The program looks for the stand-in CUDA runtime beside itself, and never links it.
get_property(dry_libraries GLOBAL PROPERTY METAGATE_DRY_LIBRARIES)
add_dependencies(metagate ${dry_libraries})
target_include_directories(metagate_cli PRIVATE
  $<TARGET_PROPERTY:metagate_dry,INTERFACE_INCLUDE_DIRECTORIES>)

# The Python package is compiled in, as the table behind PythonSources().
set(python_root ${PROJECT_SOURCE_DIR}/src/python)
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS ${python_root}/metagate/*.py)
set(python_table ${CMAKE_CURRENT_BINARY_DIR}/python_sources.cc)
add_custom_command(OUTPUT ${python_table}
  COMMAND ${CMAKE_COMMAND} -DROOT=${python_root} "-DFILES=${python_files}" -DOUTPUT=${python_table}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_python.cmake
  DEPENDS ${python_files} ${PROJECT_SOURCE_DIR}/cmake/embed_python.cmake
  VERBATIM)
target_sources(metagate_cli PRIVATE ${python_table})

if(METAGATE_QUICK AND NOT METAGATE_CUDA)
  include(${PROJECT_SOURCE_DIR}/cmake/quick.cmake)
else()
  set_source_files_properties(${python_table} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(metagate PRIVATE metagate::cli)
endif()
