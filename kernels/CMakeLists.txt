hartley_layer(kernels
  core/bytes.cc
  core/channels.cc
  core/clock.cc
  core/far_copy.cc
  core/span_list.cc
  core/text.cc
  core/types.cc
  codec/codec.cc
  codec/frame.cc
  codec/frame_cpu.cc
  codec/group_host.cc
  codec/loops_cpu.cc
  codec/marks.cc
  codec/rans_cpu.cc
  codec/team_cpu.cc
  measures/measure.cc
  measures/shannon.cc
  measures/shannon_cpu.cc)
target_include_directories(hartley_kernels PUBLIC core/include)
target_link_libraries(hartley_kernels
  PUBLIC fmt::fmt
  PRIVATE PkgConfig::highway PkgConfig::isal PkgConfig::zstd FastFloat::fast_float)
# The vector code keeps arrays of vectors, which scalable vectors do not allow.
target_compile_definitions(hartley_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
# Neither changes a result, and without them loops that compare floats are not vectorised.
set_source_files_properties(codec/loops_cpu.cc codec/team_cpu.cc PROPERTIES
  COMPILE_OPTIONS "-fno-trapping-math;-fno-math-errno")

if(HARTLEY_GPU)
  target_sources(hartley_kernels PRIVATE
    gpu/workspace.cc
    gpu/gather.cu
    gpu/transpose.cu
    codec/frame_gpu.cc
    codec/frame_kernels.cu
    codec/group_gpu.cu
    measures/measure_gpu.cc
    measures/shannon.cu)
  target_link_libraries(hartley_kernels PUBLIC CUDA::cudart_static)
endif()
