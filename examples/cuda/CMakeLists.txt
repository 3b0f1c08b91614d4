cmake_minimum_required(VERSION 3.24)
project(blas LANGUAGES CXX)

find_package(GTest REQUIRED)
find_package(metagate 0.1 REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

add_library(blas axpy.cc)
target_compile_features(blas PUBLIC cxx_std_17)
target_include_directories(blas SYSTEM PUBLIC ${DLPACK_INCLUDE_DIR})

add_executable(blas_test blas_test.cc)
target_link_libraries(blas_test PRIVATE blas metagate::testing)

# nvcc compiles only the kernel. Without it, as without a GPU, the CUDA tests are skipped.
find_package(CUDAToolkit)
if(CUDAToolkit_NVCC_EXECUTABLE)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "nvcc")
  enable_language(CUDA)
  target_sources(blas PRIVATE axpy.cu)
  set_target_properties(blas PROPERTIES CUDA_ARCHITECTURES 75)  # With PTX, for newer GPUs.
  target_link_libraries(blas PUBLIC CUDA::cudart_static)
  target_compile_definitions(blas_test PRIVATE METAGATE_DLPACK_CUDA)
endif()

enable_testing()
include(GoogleTest)
gtest_discover_tests(blas_test)
