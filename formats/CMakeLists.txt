hartley_layer(formats
  csv_sink.cc
  csv_source.cc
  description.cc
  hty.cc
  io.cc
  npy.cc
  raw.cc
  rows.cc
  time_text.cc
  wav.cc)
target_link_libraries(hartley_formats
  PUBLIC hartley_kernels
  PRIVATE PkgConfig::sndfile FastFloat::fast_float)
