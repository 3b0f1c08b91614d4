metagate_folder(report PUBLIC metagate::result PRIVATE metagate::io $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# The HTML report carries its style and its script inside it.
file(READ page/report.css page_style)
file(READ page/report.js page_script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/report.css page/report.js)
configure_file(page/assets.h.in generated/page_assets.h @ONLY)
target_include_directories(metagate_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
