metagate_folder(result PUBLIC metagate::core)
