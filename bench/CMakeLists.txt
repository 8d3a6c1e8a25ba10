add_executable(hartley_bench
  baseline_server.cc
  chart.cc
  codec_bench.cc
  codec_cases_bench.cc
  composed_bench.cc
  engine_bench.cc
  figures.cc
  harness.cc
  ingest_bench.cc
  latency_bench.cc
  lz76_bench.cc
  main.cc
  measure_runs.cc
  measures_bench.cc
  one_core.cc
  overload_bench.cc
  pcodec_peer.cc
  process.cc
  raw_writer.cc
  read_bench.cc
  recorded_peers.cc
  scaling_bench.cc
  sensors_bench.cc)
if(HARTLEY_GPU)
  target_sources(hartley_bench PRIVATE
    codec_gpu_bench.cc
    coders_gpu_bench.cc
    device_codec.cc
    device_compare.cu
    device_timer.cc
    histogram_bench.cu
    runs_gpu_bench.cu
    sort_gpu_bench.cu)
else()
  target_sources(hartley_bench PRIVATE no_gpu.cc)
endif()
hartley_unite(hartley_bench)
target_link_libraries(hartley_bench PRIVATE
  hartley_client hartley_daemon hartley_load CLI11::CLI11 PkgConfig::divsufsort PkgConfig::zstd)
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O1)

add_executable(nats_publisher nats_publisher.cc)
target_link_libraries(nats_publisher PRIVATE fmt::fmt PkgConfig::nats Threads::Threads)
add_dependencies(hartley_bench nats_publisher)

# nvCOMP is a peer to time, and nothing needs it. Its library is loaded at run time.
if(HARTLEY_GPU)
  find_path(HARTLEY_NVCOMP_INCLUDE nvcomp/ans.h HINTS ${NVCOMP_ROOT} ENV NVCOMP_ROOT
            PATH_SUFFIXES include)
  find_library(HARTLEY_NVCOMP_LIBRARY libnvcomp.so.5 HINTS ${NVCOMP_ROOT} ENV NVCOMP_ROOT
               PATH_SUFFIXES lib)
endif()
if(HARTLEY_GPU AND HARTLEY_NVCOMP_INCLUDE AND HARTLEY_NVCOMP_LIBRARY)
  target_sources(hartley_bench PRIVATE nvcomp_peer.cc)
  set_source_files_properties(nvcomp_peer.cc PROPERTIES
    COMPILE_OPTIONS -idirafter${HARTLEY_NVCOMP_INCLUDE}
    COMPILE_DEFINITIONS HARTLEY_NVCOMP_LIBRARY="${HARTLEY_NVCOMP_LIBRARY}")
  target_link_libraries(hartley_bench PRIVATE ${CMAKE_DL_LIBS})
else()
  target_sources(hartley_bench PRIVATE no_nvcomp.cc)
endif()
