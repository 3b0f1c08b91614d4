# Gives a target of this project its warnings and its unity setting.
function(metagate_set_defaults target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-Wno-sign-compare>"
    # GCC 12 reports these wrongly inside std::string and std::variant.
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict;-Wno-maybe-uninitialized>"
    "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${METAGATE_WERROR}>>:-Werror>")
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${METAGATE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT METAGATE_TESTS)  # An enclosing project builds only what it links.
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# metagate_folder(NAME [SOURCES file...] [PUBLIC target...] [PRIVATE target...])
#
# Makes the current folder the library metagate::NAME, from every .cc in it unless SOURCES are given.
# Its headers are included as "metagate/NAME/x.h" through a link that only its dependents can see, so
# an include that goes against the folders' dependencies does not compile.
function(metagate_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.cc)
  endif()
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root}/metagate)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/metagate/${name} SYMBOLIC)

  set(target metagate_${name})
  add_library(${target} STATIC ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${arg_PRIVATE})
  metagate_set_defaults(${target})
  add_library(metagate::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${include_root}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${target} PUBLIC ${arg_PUBLIC})
endfunction()
