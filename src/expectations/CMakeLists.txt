metagate_folder(expectations
  PUBLIC metagate::conditions metagate::result
  PRIVATE metagate::io $<BUILD_INTERFACE:tomlplusplus::tomlplusplus>)
