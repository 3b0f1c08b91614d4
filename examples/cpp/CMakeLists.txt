cmake_minimum_required(VERSION 3.24)
project(mini LANGUAGES CXX)

find_package(GTest REQUIRED)

# With -DMETAGATE_SOURCE=CHECKOUT metagate is built here; otherwise it must be installed.
if(METAGATE_SOURCE)
  include(FetchContent)
  FetchContent_Declare(metagate SOURCE_DIR ${METAGATE_SOURCE})
  FetchContent_MakeAvailable(metagate)
else()
  find_package(metagate 0.3 REQUIRED)
endif()

add_library(mini mini.cc)
target_compile_features(mini PUBLIC cxx_std_17)

add_executable(mini_test mini_test.cc)
target_link_libraries(mini_test PRIVATE mini metagate::testing GTest::gtest)

enable_testing()
include(GoogleTest)
gtest_discover_tests(mini_test)
