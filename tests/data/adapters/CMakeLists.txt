# The ready adapters, against libtorch and an installed metagate. test_example_project.py builds it.
cmake_minimum_required(VERSION 3.24)
project(adapters LANGUAGES CXX)

find_package(metagate 0.1 REQUIRED)
find_library(C10 c10 HINTS ${TORCH_ROOT}/lib REQUIRED)
find_library(TORCH_CPU torch_cpu HINTS ${TORCH_ROOT}/lib REQUIRED)

add_executable(adapters adapters.cc)
target_link_libraries(adapters PRIVATE metagate::testing ${C10} ${TORCH_CPU})
# A conda environment has PyTorch's headers beside an Abseil of its own, so they come last. What
# libtorch needs in turn is found when the program starts.
target_compile_options(adapters PRIVATE
  -idirafter${TORCH_ROOT}/include -idirafter${PYTHON_PREFIX}/include)
target_link_options(adapters PRIVATE -Wl,--allow-shlib-undefined -Wl,-rpath,${PYTHON_PREFIX}/lib)
