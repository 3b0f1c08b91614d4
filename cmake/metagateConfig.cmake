include(CMakeFindDependencyMacro)

# A project may have brought its own Abseil or GoogleTest.
if(NOT TARGET absl::status)
  find_dependency(absl CONFIG)
endif()
if(NOT TARGET GTest::gtest)
  find_dependency(GTest CONFIG)
endif()
find_dependency(Threads)
find_dependency(ZLIB)

include(${CMAKE_CURRENT_LIST_DIR}/metagateTargets.cmake)
