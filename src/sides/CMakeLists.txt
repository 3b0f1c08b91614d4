metagate_folder(sides PUBLIC metagate::io PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
