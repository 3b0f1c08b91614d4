metagate_folder(meta PUBLIC metagate::core)
