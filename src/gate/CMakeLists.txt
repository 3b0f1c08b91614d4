metagate_folder(gate PUBLIC metagate::expectations metagate::samples)
