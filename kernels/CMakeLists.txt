hartley_layer(kernels
  core/bytes.cc
  core/channels.cc
  core/clock.cc
  core/far_copy.cc
  core/fourier.cc
  core/span_list.cc
  core/text.cc
  core/types.cc
  codec/byte_layout.cc
  codec/byte_stages.cc
  codec/codec.cc
  codec/frame.cc
  codec/frame_cpu.cc
  codec/group_host.cc
  codec/loops_cpu.cc
  codec/loss.cc
  codec/marks.cc
  codec/rans_cpu.cc
  codec/team_cpu.cc
  measures/binning.cc
  measures/clusters.cc
  measures/counts.cc
  measures/counts_cpu.cc
  measures/differential.cc
  measures/lz76.cc
  measures/matches.cc
  measures/measure.cc
  measures/parameters.cc
  measures/permutation.cc
  measures/preparation.cc
  measures/spectral.cc
  measures/statistics.cc
  measures/summary.cc
  measures/terms.cc
  measures/window_cpu.cc
  sort/sort_cpu.cc
  sort/suffixes.cc)
target_include_directories(hartley_kernels PUBLIC core/include)
target_link_libraries(hartley_kernels
  PUBLIC fmt::fmt
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> PkgConfig::divsufsort PkgConfig::highway PkgConfig::isal
          PkgConfig::zstd $<BUILD_INTERFACE:FastFloat::fast_float>)
# The vector code keeps arrays of vectors, which scalable vectors do not allow.
target_compile_definitions(hartley_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
# Neither changes a result, and without them loops that compare floats are not vectorised.
target_compile_options(hartley_kernels PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-trapping-math;-fno-math-errno>")

# The transform sees only finite values, and this spares each complex product a test for NaN.
set_source_files_properties(core/fourier.cc PROPERTIES COMPILE_OPTIONS -fcx-limited-range)

if(HARTLEY_GPU)
  target_sources(hartley_kernels PRIVATE
    gpu/fourier.cc
    gpu/workspace.cc
    gpu/gather.cu
    gpu/transpose.cu
    codec/block_sort.cu
    codec/byte_kernels.cu
    codec/byte_stages_gpu.cc
    codec/frame_gpu.cc
    codec/frame_kernels.cu
    codec/group_decode.cu
    codec/group_encode.cu
    measures/measure_gpu.cc
    measures/counts.cu
    measures/differential.cu
    measures/lz76.cu
    measures/matches.cu
    measures/permutation.cu
    measures/spectral.cu
    measures/statistics.cu
    measures/summary.cu
    measures/window.cu
    sort/merge_sort.cu
    sort/quick_sort.cu
    sort/radix_sort.cu
    sort/suffixes.cu)
  set_source_files_properties(gpu/fourier.cc PROPERTIES
    COMPILE_DEFINITIONS HARTLEY_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
  # Once installed, it gets the runtime along with the engine, so that a client needs no toolkit.
  target_link_libraries(hartley_kernels
    PUBLIC $<BUILD_INTERFACE:CUDA::cudart_static> PRIVATE ${CMAKE_DL_LIBS})
endif()
hartley_relocatable(kernels)
