metagate_folder(driver PUBLIC metagate::gate metagate::report metagate::sides
  PRIVATE $<BUILD_INTERFACE:CLI11::CLI11> $<BUILD_INTERFACE:tomlplusplus::tomlplusplus>)
