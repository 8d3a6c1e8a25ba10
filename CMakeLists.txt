cmake_minimum_required(VERSION 3.22)
project(hartley VERSION 0.1.0 LANGUAGES C CXX)

option(HARTLEY_CUDA "Build the GPU lane when nvcc is found" ON)
option(HARTLEY_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(HARTLEY_WERROR "Treat compiler warnings as errors" OFF)
set(HARTLEY_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

add_subdirectory(kernels)
add_subdirectory(engine)

if(HARTLEY_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
