metagate_folder(report PUBLIC metagate::check PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
