add_executable(kernel_values kernel_values.cc)
target_link_libraries(kernel_values PRIVATE metagate::kernels)
metagate_set_defaults(kernel_values)
