cmake_minimum_required(VERSION 3.24)
project(blas LANGUAGES CXX)

find_package(GTest REQUIRED)
find_package(metagate 0.3 REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

add_library(blas axpy.cc)
target_compile_features(blas PUBLIC cxx_std_17)
target_include_directories(blas SYSTEM PUBLIC ${DLPACK_INCLUDE_DIR})

enable_testing()
include(GoogleTest)

add_executable(blas_test blas_test.cc)
target_link_libraries(blas_test PRIVATE blas metagate::testing)
gtest_discover_tests(blas_test)

# nvcc compiles only the kernels. Without it there is no side `cuda`.
find_package(CUDAToolkit)
if(CUDAToolkit_NVCC_EXECUTABLE)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "nvcc")
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # Each program chooses its own below.
  enable_language(CUDA)
  target_sources(blas PRIVATE axpy.cu)
  set_target_properties(blas PROPERTIES CUDA_ARCHITECTURES 75)  # With PTX, for newer GPUs.
  target_include_directories(blas SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(blas INTERFACE METAGATE_DLPACK_CUDA)
  target_link_libraries(blas_test PRIVATE CUDA::cudart_static)

  # The same tests with no GPU: the host code runs, and its launches are checked.
  add_executable(blas_dry_test blas_test.cc)
  target_link_libraries(blas_dry_test PRIVATE blas metagate::testing metagate::dry)
  gtest_discover_tests(blas_dry_test TEST_FILTER */cuda_dry)
endif()
