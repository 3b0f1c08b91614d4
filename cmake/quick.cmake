# Gives the program its folders' sources as two units in place of their libraries. Most of a folder's
# compile time goes to optimising, and to the headers and templates that all folders share.
function(metagate_quick_unit name)
  add_library(${name} OBJECT)
  foreach(folder IN LISTS ARGN)
    get_target_property(sources metagate_${folder} SOURCES)
    target_sources(${name} PRIVATE ${sources})
    foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
      set_property(TARGET ${name} APPEND PROPERTY
        ${property} $<TARGET_PROPERTY:metagate_${folder},${property}>)
    endforeach()
    set_target_properties(metagate_${folder} PROPERTIES EXCLUDE_FROM_ALL ON)
  endforeach()
  target_compile_options(${name} PRIVATE -Og)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(metagate PRIVATE ${name})
endfunction()

metagate_quick_unit(metagate_engine core io meta kernels samples result conditions check gate)
metagate_quick_unit(metagate_front expectations sides native report driver cli)
target_link_libraries(metagate PRIVATE
  $<TARGET_PROPERTY:metagate_core,INTERFACE_LINK_LIBRARIES> ZLIB::ZLIB tomlplusplus::tomlplusplus)
target_include_directories(metagate PRIVATE $<TARGET_PROPERTY:metagate_cli,INCLUDE_DIRECTORIES>)
