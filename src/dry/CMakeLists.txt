# The stand-in CUDA runtime: one library under the driver's name, which also has the entry points of
# cudart, NVML, NVRTC, cuBLAS and the rest. Loaded before those, it takes their place. It needs no
# toolkit, and nothing else of this project.
set(tables ${CMAKE_CURRENT_SOURCE_DIR}/modelled.txt ${CMAKE_CURRENT_SOURCE_DIR}/unmodelled.txt)
set(script ${PROJECT_SOURCE_DIR}/cmake/dry_entry_points.cmake)
add_custom_command(OUTPUT entry_points.cc
  COMMAND ${CMAKE_COMMAND} "-DTABLES=${tables}" -DOUTPUT=entry_points.cc -P ${script}
  DEPENDS ${tables} ${script}
  VERBATIM)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/entry_points.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)

# metagate_dry_library(TARGET FILE_NAME SOURCE...)
function(metagate_dry_library target file_name)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} PREFIX "" SUFFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/dry
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  # A Python loads it, with a C++ library of its own and no sanitizer.
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  metagate_set_defaults(${target})
  set_property(GLOBAL APPEND PROPERTY METAGATE_DRY_LIBRARIES ${target})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
metagate_dry_library(metagate_dry libcuda.so.1 ${sources} entry_points.cc)
target_compile_options(metagate_dry PRIVATE -iquote${CMAKE_CURRENT_SOURCE_DIR})
target_link_options(metagate_dry PRIVATE LINKER:-Bsymbolic)
target_link_libraries(metagate_dry PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

# Programs open these by name. Each is empty, and leads to the library above.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
set(CMAKE_SKIP_RPATH OFF)
foreach(name libnvidia-ml.so.1 libnvrtc.so.12 libnvrtc.so.13)
  metagate_dry_library(metagate_dry_${name} ${name} ${CMAKE_CURRENT_BINARY_DIR}/empty.cc)
  target_link_options(metagate_dry_${name} PRIVATE LINKER:--no-as-needed)
  target_link_libraries(metagate_dry_${name} PRIVATE metagate_dry)
endforeach()

# The table of GPUs, for the command line.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/dry/metagate)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/include/dry/metagate/dry SYMBOLIC)
target_include_directories(metagate_dry INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include/dry>)

# A test program links this in place of cudart.
add_library(metagate::dry ALIAS metagate_dry)
set_target_properties(metagate_dry PROPERTIES EXPORT_NAME dry)
