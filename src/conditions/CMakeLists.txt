metagate_folder(conditions PUBLIC metagate::core)
