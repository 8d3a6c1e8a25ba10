// What a codec does on each signal, and the summaries of that.
#pragma once

#include "harness.h"

namespace hartley::bench {

// One codec on one signal. Speeds are in bytes of rows a second.
struct Figure {
  double raw_bytes = 0;
  double ratio = 0;
  double encode = 0;
  double decode = 0;
  bool tried_zstd = false;
};

// Times a codec on the GPU, on enough copies of the signal to fill it or on one.
enum class Copies : uint8_t { kMany, kOne };
using DeviceRun = std::function<Figure(const Signal&, std::string_view spec, Copies)>;
DeviceRun make_device_run();

// In the order of Setup::signals.
using Figures = std::vector<Figure>;

Figure geometric_mean(const Figures& figures);
// As if the signals were coded one after another: total bytes over total size and total time.
Figure total(const Figures& figures);
// "5.32, 0.16 / 0.76 GB/s".
std::string format_figure(const Figure& figure);
// Prints both summaries, with and without the signals that tried zstd, and plots the point.
void show(const Setup& setup, Point point, const Figures& figures);

}  // namespace hartley::bench
