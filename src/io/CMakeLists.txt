metagate_folder(io PUBLIC metagate::core PRIVATE ZLIB::ZLIB)
