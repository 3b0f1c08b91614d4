metagate_folder(sides
  PUBLIC metagate::core
  PRIVATE metagate::io metagate::kernels metagate::meta
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
