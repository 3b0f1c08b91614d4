add_executable(kernel_values kernel_values.cc)
target_link_libraries(kernel_values PRIVATE metagate::kernels)
metagate_set_defaults(kernel_values)

add_executable(promotion_rules promotion_rules.cc)
target_link_libraries(promotion_rules PRIVATE metagate::testing)
metagate_set_defaults(promotion_rules)
