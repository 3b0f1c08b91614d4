metagate_folder(check PUBLIC metagate::conditions metagate::result metagate::samples)
