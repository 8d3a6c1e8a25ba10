# The measures are slow to compile, and the decoder has no use for them.
get_target_property(sources hartley_kernels SOURCES)
list(FILTER sources EXCLUDE REGEX "^measures/")
set_property(TARGET hartley_kernels PROPERTY SOURCES ${sources})
target_compile_options(hartley_kernels PRIVATE -fsanitize=fuzzer-no-link)

add_executable(hartley_fuzz frame_fuzz.cc frame_mutator.cc frame_seeds.cc)
target_link_libraries(hartley_fuzz PRIVATE hartley_kernels PkgConfig::highway)
target_link_options(hartley_fuzz PRIVATE -fsanitize=fuzzer)
