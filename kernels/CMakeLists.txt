file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/cuda/(no_)?gpu_device\\.cc$")
metagate_folder(kernels SOURCES ${sources} PUBLIC metagate::core)

set(METAGATE_CUDA_ARCHITECTURE 75 CACHE STRING
  "The compute capability to compile for. PTX is included, so newer GPUs can run the kernels too")

if(METAGATE_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(NOT METAGATE_CUDA OR NOT TARGET CUDA::cudart_static OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "metagate: building without the CUDA toolkit; native:cuda will not run")
  target_sources(metagate_kernels PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/cuda/no_gpu_device.cc)
  return()
endif()
message(STATUS "metagate: compiling the CUDA kernels with nvcc ${CUDAToolkit_VERSION}")

# One file needs nvcc. Were CUDA enabled as a language for it, every project that links the
# installed library would have to enable it too.
set(object ${CMAKE_CURRENT_BINARY_DIR}/gpu_kernels${CMAKE_CXX_OUTPUT_EXTENSION})
set(includes "$<TARGET_PROPERTY:metagate_kernels,INCLUDE_DIRECTORIES>")
list(TRANSFORM CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES APPEND "$" OUTPUT_VARIABLE implicit)
list(JOIN implicit "|^" implicit)
string(REPLACE "+" "[+]" implicit "^${implicit}")
set(includes "$<FILTER:$<REMOVE_DUPLICATES:${includes}>,EXCLUDE,${implicit}>")
add_custom_command(OUTPUT ${object}
  COMMAND ${CMAKE_CUDA_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE}
    -std=c++20 -ccbin ${CMAKE_CXX_COMPILER} -arch=sm_${METAGATE_CUDA_ARCHITECTURE}
    --fmad=false  # Round as the CPU's kernels do.
    --expt-relaxed-constexpr  # Let functors call std::max and the like.
    -DNDEBUG -Xcompiler=-fPIC "$<$<BOOL:${METAGATE_WERROR}>:--Werror=all-warnings>"
    "-I$<JOIN:${includes},;-I>" -MD -MF ${object}.d
    -c ${CMAKE_CURRENT_SOURCE_DIR}/cuda/gpu_kernels.cu -o ${object}
  DEPENDS cuda/gpu_kernels.cu
  DEPFILE ${object}.d
  COMMENT "Building the CUDA kernels"
  COMMAND_EXPAND_LISTS VERBATIM)
target_sources(metagate_kernels PRIVATE cuda/gpu_device.cc ${object})

# The toolkit's headers define __global__ and __device__, and so does the emulator.
set_source_files_properties(cuda/gpu_device.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
list(TRANSFORM CUDAToolkit_INCLUDE_DIRS PREPEND -idirafter OUTPUT_VARIABLE toolkit_includes)
set_source_files_properties(cuda/gpu_device.cc PROPERTIES COMPILE_OPTIONS "${toolkit_includes}")
set_target_properties(metagate_kernels PROPERTIES METAGATE_TOOLKIT_INCLUDES "${toolkit_includes}")

# The static runtime loads the driver when it is first called, so a program starts without one.
get_target_property(runtime CUDA::cudart_static IMPORTED_LOCATION)
target_link_libraries(metagate_kernels PRIVATE ${runtime} ${CMAKE_DL_LIBS} rt)
