# Each fuzzer also runs as a quick, seeded test. fuzz/run builds them with libFuzzer.
add_library(metagate_seeded_main OBJECT seeded_main.cc)
target_link_libraries(metagate_seeded_main PUBLIC metagate::core)
metagate_set_defaults(metagate_seeded_main)

function(metagate_fuzzer name library)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  target_link_libraries(${name}_fuzzer PRIVATE metagate_seeded_main ${library})
  metagate_set_defaults(${name}_fuzzer)
  add_test(NAME fuzz.${name} COMMAND ${name}_fuzzer ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name}.txt)
endfunction()

metagate_fuzzer(notation metagate::core)
metagate_fuzzer(condition metagate::conditions)
metagate_fuzzer(protocol metagate::sides)
