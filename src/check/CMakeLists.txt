metagate_folder(check PUBLIC metagate::gate)
