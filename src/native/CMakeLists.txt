metagate_folder(native PUBLIC metagate::core PRIVATE metagate::kernels metagate::meta)
