# After `pip install --target DIR 'mlx[cpu]'`, configure this with -DMLX_ROOT=DIR/mlx.
cmake_minimum_required(VERSION 3.24)
project(mlx_gate LANGUAGES CXX)

find_package(metagate 0.3 REQUIRED)
find_library(MLX mlx HINTS ${MLX_ROOT}/lib REQUIRED)

add_executable(mlx_test mlx_test.cc)
target_include_directories(mlx_test SYSTEM PRIVATE ${MLX_ROOT}/include)
target_link_libraries(mlx_test PRIVATE metagate::testing ${MLX})
