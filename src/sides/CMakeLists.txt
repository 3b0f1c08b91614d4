metagate_folder(sides
  PUBLIC metagate::core
  PRIVATE metagate::io metagate::kernels metagate::meta
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# The Python package is compiled in, as the table behind PythonSources().
set(python_root ${PROJECT_SOURCE_DIR}/src/python)
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS ${python_root}/metagate/*.py)
set(python_table ${CMAKE_CURRENT_BINARY_DIR}/python_sources.cc)
add_custom_command(OUTPUT ${python_table}
  COMMAND ${CMAKE_COMMAND} -DROOT=${python_root} "-DFILES=${python_files}" -DOUTPUT=${python_table}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_python.cmake
  DEPENDS ${python_files} ${PROJECT_SOURCE_DIR}/cmake/embed_python.cmake
  VERBATIM)
target_sources(metagate_sides PRIVATE ${python_table})
set_source_files_properties(${python_table} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
