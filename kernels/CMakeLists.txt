metagate_folder(kernels PUBLIC metagate::core)
