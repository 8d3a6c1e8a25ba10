#pragma once

#include <array>

#include "engine/lane.h"

namespace hartley {

// Expected times, in ns.
struct Cost {
  double cpu = 0;
  double gpu = 0;  // What the job adds to a batch, without the trip that any batch costs.
};

// What work costs on each device of this machine, from timings taken at start.
class CostModel {
 public:
  // Times the encoder and every variant of every measure, at each sample width and a ladder of
  // sizes. It overwrites `pinned`, which holds at least 8 MiB.
  static Result<CostModel> calibrate(Lane& cpu, Lane& gpu, std::span<uint8_t> pinned);

  Cost cost(const Job& job) const;
  double gpu_trip() const { return gpu_trip_; }
  bool pays_alone(Cost cost) const { return cost.cpu > gpu_trip_ + cost.gpu; }

  // Whether the job's windows are less work than any crossover. For such a job, cost() would
  // take a good part of the time that the work does.
  bool is_tiny(const Job& job) const;

  // The fewest samples from which a lone job is faster on the GPU.
  struct Crossover {
    std::string work;  // A measure's SPEC, or "encode:" and a preset.
    uint32_t width;
    double samples;
  };
  std::vector<Crossover> crossovers() const;

 private:
  // Times by the number of samples. Between them it is linear, and beyond them proportional.
  struct Curve {
    std::map<double, double> times;

    double at(double samples) const;
  };
  struct Curves {
    Curve cpu;
    Curve gpu;
  };
  struct Work {
    std::string spec;
    Effort effort;
    std::shared_ptr<const Measure> measure;  // Null for the encoder.
    std::array<Curves, 4> by_width;

    // Most measures turn samples into doubles first, so one width stands for all.
    bool depends_on_width() const { return !measure || measure->name() == "shannon"; }
    Windows windows_for(uint32_t samples) const;
  };

  static Job probe(const Work& work, SampleType type, uint32_t samples, const uint8_t* memory);
  const Work& work_like(const Measure& measure) const;

  std::vector<Work> works_;
  double gpu_trip_ = 0;
  uint64_t least_crossover_ = 0;  // As a measure counts work.
};

}  // namespace hartley
