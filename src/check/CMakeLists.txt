metagate_folder(check
  PUBLIC metagate::core metagate::samples
  PRIVATE metagate::io $<BUILD_INTERFACE:tomlplusplus::tomlplusplus>
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
