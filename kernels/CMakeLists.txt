file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/cuda/(no_)?gpu_device\\.cc$")
metagate_folder(kernels SOURCES ${sources} PUBLIC metagate::core)
target_sources(metagate_kernels PRIVATE cuda/no_gpu_device.cc)
