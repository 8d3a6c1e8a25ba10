// The presets on one core, beside zstd and pcodec, and against their targets.
#include <algorithm>

#include "kernels/core/error.h"
#include "one_core.h"
#include "pcodec_peer.h"
#include "recorded_peers.h"

namespace hartley::bench {
namespace {

using Ratios = Result<std::vector<double>>;

struct Runs {
  Figures fast, standard, max, zstd, pcodec;
  Status pcodec_skipped;
};

// The codecs take turns on each signal, so that a busy moment does not fall on one of them alone.
Runs run_all(const Setup& setup) {
  heading("Ratio, encode / decode on one core: fast, default, max, zstd -3, pcodec");
  const double seconds = setup.seconds / 3;
  OneCore core(seconds);
  Runs runs;
  for (const Signal& signal : setup.signals) {
    std::string line;
    const auto keep = [&](Figures& figures, const Figure& figure) {
      figures.push_back(figure);
      line += fmt::format("{:>8.2f}{} {:5.3f} /{:5.2f}", figure.ratio,
                          figure.tried_zstd ? '*' : ' ', figure.encode / 1e9, figure.decode / 1e9);
    };
    keep(runs.fast, core.run_hartley(signal, "fast"));
    keep(runs.standard, core.run_hartley(signal, "default"));
    keep(runs.max, core.run_hartley(signal, "max"));
    keep(runs.zstd, core.run_zstd(signal));
    if (runs.pcodec_skipped.ok()) {
      const Result<Figure> figure = run_pcodec(setup, signal, seconds);
      runs.pcodec_skipped = figure.status();
      if (figure.ok()) keep(runs.pcodec, *figure);
    }
    report(signal.name, line);
  }
  report("* tried zstd", "speeds are in GB/s");
  return runs;
}

void judge_size(const Setup& setup, const std::string& what, const Figures& ours,
                const Ratios& theirs, double most, std::optional<double> most_for_any = {}) {
  if (!theirs.ok()) return report(what, "skipped: " + theirs.status().message());
  std::vector<double> shares;
  for (size_t i = 0; i < ours.size(); ++i) shares.push_back((*theirs)[i] / ours[i].ratio);
  const double mean = geometric_mean(shares);
  const auto worst = std::ranges::max_element(shares);
  std::string verdicts = verdict(mean <= most, fmt::format("{:.2f}", most));
  if (most_for_any)
    verdicts +=
        ", " + verdict(*worst <= *most_for_any, fmt::format("{:.2f} on each", *most_for_any));
  report(what, fmt::format("{:.3f} of the size", mean),
         fmt::format("{:.2f} on {}", *worst, setup.signals[worst - shares.begin()].name), verdicts);
}

void judge_speed(const std::string& what, const Figures& ours, const Figures& theirs,
                 double least_encode, double least_decode) {
  const auto judge = [&](const char* way, double Figure::* speed, double least) {
    std::vector<double> all;
    std::vector<double> without_zstd;
    for (size_t i = 0; i < ours.size(); ++i) {
      all.push_back(ours[i].*speed / theirs[i].*speed);
      if (!ours[i].tried_zstd) without_zstd.push_back(all.back());
    }
    const bool differs = !without_zstd.empty() && without_zstd.size() < all.size();
    report(fmt::format("{}, {}", what, way), fmt::format("{:.2f} times", geometric_mean(all)),
           differs ? fmt::format("{:.2f} on the {} without zstd", geometric_mean(without_zstd),
                                 without_zstd.size())
                   : "",
           verdict(geometric_mean(all) >= least, fmt::format("{} times", least)));
  };
  judge("encode", &Figure::encode, least_encode);
  judge("decode", &Figure::decode, least_decode);
}

Ratios pcodec_ratios(const Setup& setup, const Runs& runs) {
  if (!runs.pcodec_skipped.ok()) return recorded_cpu_ratios(setup, {"pcodec"});
  std::vector<double> ratios;
  for (const Figure& figure : runs.pcodec) ratios.push_back(figure.ratio);
  return ratios;
}

void judge_targets(const Setup& setup, const Runs& runs) {
  heading("Size as a share of a peer's: geometric mean, worst signal");
  judge_size(setup, "fast / the best nvCOMP", runs.fast, recorded_nvcomp_ratios(setup), 1);
  judge_size(setup, "default / pcodec", runs.standard, pcodec_ratios(setup, runs), 0.85, 1.10);
  Ratios best = recorded_cpu_ratios(
      setup, {"lz4", "zstd3", "zstd19", "xz9", "blosc2", "pcodec", "flac8", "aec"});
  judge_size(setup, "max / the best recorded peer", runs.max, best, 0.95);
  if (best.ok() && runs.pcodec_skipped.ok()) {
    for (size_t i = 0; i < best->size(); ++i)
      (*best)[i] = std::max((*best)[i], runs.pcodec[i].ratio);
    judge_size(setup, "the same with this pcodec", runs.max, best, 0.95);
  }

  heading("Speed on one core as a multiple of a peer's: geometric mean");
  judge_speed("fast / zstd -3", runs.fast, runs.zstd, 4, 2);
  if (!runs.pcodec_skipped.ok())
    return report("default and max / pcodec", "skipped: " + runs.pcodec_skipped.message());
  judge_speed("default / pcodec", runs.standard, runs.pcodec, 2, 1);
  judge_speed("max / pcodec", runs.max, runs.pcodec, 0.25, 0.25);
}

}  // namespace

void bench_codec(const Setup& setup) {
  const Runs runs = run_all(setup);
  heading("Ratio, encode / decode on one core: geometric mean, total over total");
  show(setup, {"fast", "one core"}, runs.fast);
  show(setup, {"default", "one core"}, runs.standard);
  show(setup, {"max", "one core"}, runs.max);
  show(setup, {.name = "zstd -3", .device = "one core", .is_peer = true}, runs.zstd);
  if (runs.pcodec_skipped.ok()) {
    show(setup, {.name = "pcodec", .device = "one core", .is_peer = true}, runs.pcodec);
  } else {
    report("pcodec", "skipped: " + runs.pcodec_skipped.message());
  }
  judge_targets(setup, runs);
  bench_codec_cases(setup);
}

}  // namespace hartley::bench
