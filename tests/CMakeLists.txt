include(GoogleTest)

# The tests against PyTorch run in this interpreter, which also needs pytest. `./dev test` sets it.
find_program(METAGATE_PYTHON NAMES python3 DOC "A Python with PyTorch and pytest, for the tests")
set(METAGATE_CUDA_PYTHON ${METAGATE_PYTHON} CACHE FILEPATH
  "The same with a build of PyTorch for CUDA, for tests/python/test_cuda_*.py")

# tests/FOLDER/*.cc is one GoogleTest program that links these libraries.
function(metagate_cc_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  target_include_directories(${folder}_test PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${folder}_test PRIVATE METAGATE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  metagate_set_defaults(${folder}_test)
  target_compile_options(${folder}_test PRIVATE -O0)  # Test bodies cost more to optimise than to run.
  gtest_discover_tests(${folder}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

metagate_cc_tests(core metagate::core)
metagate_cc_tests(io metagate::io)
metagate_cc_tests(meta metagate::meta)
metagate_cc_tests(kernels metagate::kernels)
metagate_cc_tests(samples metagate::samples)
metagate_cc_tests(conditions metagate::conditions metagate::samples)
metagate_cc_tests(expectations metagate::expectations)
metagate_cc_tests(sides metagate::sides metagate::io)
metagate_cc_tests(report metagate::report)
metagate_cc_tests(gate metagate::gate metagate::kernels metagate::native metagate::report metagate::sides metagate::testing)

# These need the toolkit's headers but no GPU. The second defines the runtime's functions itself.
get_target_property(toolkit_includes metagate_kernels METAGATE_TOOLKIT_INCLUDES)
if(toolkit_includes)
  metagate_cc_tests(dry metagate::dry metagate::testing)
  target_compile_options(dry_test PRIVATE ${toolkit_includes})
  metagate_cc_tests(cuda_runtime metagate::kernels)
  target_compile_options(cuda_runtime_test PRIVATE ${toolkit_includes})
endif()

# Each tests/python/test_*.py is one CTest test. run_pytest.py exits 77 where it cannot run them.
file(GLOB python_tests CONFIGURE_DEPENDS python/test_*.py)
foreach(file IN LISTS python_tests)
  cmake_path(GET file STEM name)
  set(python ${METAGATE_PYTHON})
  if(name MATCHES "^test_cuda_")
    set(python ${METAGATE_CUDA_PYTHON})
  endif()
  add_test(NAME python.${name}
    COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/python/run_pytest.py ${file})
  set_tests_properties(python.${name} PROPERTIES
    LABELS python SKIP_RETURN_CODE 77 TIMEOUT 900 COST 30
    ENVIRONMENT METAGATE_BINARY=${PROJECT_BINARY_DIR}/metagate)
endforeach()
# The longest start first.
foreach(name cuda_dry cuda_machine cuda_vllm
    pytorch_gate witnesses checks planted_faults verdict worth_fixing docs example_project)
  set_tests_properties(python.test_${name} PROPERTIES COST 100)
endforeach()
foreach(name cuda_dry opcheck_differential planted_faults suggest witnesses wrong_verdicts)  # These have tests that are marked `long`.
  set_property(TEST python.test_${name} APPEND PROPERTY LABELS long)
endforeach()
