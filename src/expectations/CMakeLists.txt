metagate_folder(expectations
  PUBLIC metagate::check
  PRIVATE metagate::io $<BUILD_INTERFACE:tomlplusplus::tomlplusplus>)
