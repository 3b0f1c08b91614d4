file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
metagate_folder(cli SOURCES ${sources} PRIVATE
  metagate::check metagate::io metagate::report metagate::sides
  $<BUILD_INTERFACE:CLI11::CLI11> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

add_executable(metagate main.cc)
target_link_libraries(metagate PRIVATE metagate::cli)
set_target_properties(metagate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
metagate_set_defaults(metagate)
