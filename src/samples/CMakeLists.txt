metagate_folder(samples PUBLIC metagate::core metagate::io PRIVATE $<BUILD_INTERFACE:range-v3::range-v3>)
