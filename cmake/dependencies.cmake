find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(FastFloat REQUIRED)
find_package(fmt REQUIRED)
find_package(Protobuf REQUIRED)
find_package(ZLIB REQUIRED)

pkg_check_modules(abseil_time REQUIRED IMPORTED_TARGET absl_time absl_strings)
pkg_check_modules(divsufsort REQUIRED IMPORTED_TARGET libdivsufsort)
pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy libhwy-contrib)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(sndfile REQUIRED IMPORTED_TARGET sndfile)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

# A wheel needs no more.
if(SKBUILD)
  return()
endif()

find_package(Boost 1.74 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)

pkg_check_modules(abseil REQUIRED IMPORTED_TARGET absl_synchronization)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)

find_library(HARTLEY_GRPC_REFLECTION grpc++_reflection REQUIRED)
find_program(HARTLEY_GRPC_PLUGIN grpc_cpp_plugin REQUIRED)
