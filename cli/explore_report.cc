#include <algorithm>

#include "cli/explore.h"
#include "formats/rows.h"
#include "kernels/core/error.h"

namespace hartley::cli {
namespace {

// Codecs with one bound all come close to it, and none is the better for missing it by a hair.
constexpr double kSameError = 1.1;
constexpr double kNearlySmallest = 1.05;

// Of encoding and then decoding, on the device that does that sooner.
double round_trip_speed(const Explored& one) {
  const auto of = [](const std::optional<CodecSpeed>& speed) {
    return speed ? 1 / (1 / speed->encoding + 1 / speed->decoding) : 0;
  };
  return std::max(of(one.cpu), of(one.gpu));
}

bool outdoes(const Explored& a, const Explored& b) {
  return a.bytes <= b.bytes && round_trip_speed(a) >= round_trip_speed(b) &&
         a.error.largest_share <= kSameError * b.error.largest_share &&
         (a.bytes < b.bytes || round_trip_speed(a) > round_trip_speed(b));
}

void pick_among(std::span<Explored> peers) {
  std::ranges::sort(
      peers, {}, [](const Explored& one) { return std::pair(one.bytes, -round_trip_speed(one)); });
  const auto larger = std::ranges::find_if(
      peers, [&](const Explored& one) { return one.ratio() * kNearlySmallest < peers[0].ratio(); });
  peers[0].picks.push_back(kSmallest);
  std::ranges::max_element(peers.begin(), larger, {}, round_trip_speed)->picks.push_back(kBalanced);
  std::ranges::max_element(peers, {}, round_trip_speed)->picks.push_back(kFastest);
}

std::string explored_json(const Explored& one) {
  std::string line = fmt::format(
      R"({{"codec":{},"bound":{},"raw_bytes":{},"bytes":{},"ratio":{},"max_error":{},)"
      R"("rms_error":{},"max_error_share":{},"rms_error_share":{})",
      json_text(one.codec), one.bound.empty() ? "null" : json_text(one.bound), one.raw_bytes,
      one.bytes, one.ratio(), json_number(one.error.largest), json_number(one.error.rms),
      json_number(one.error.largest_share), json_number(one.error.rms_share));
  for (const auto& [device, speed] : {std::pair("cpu", one.cpu), std::pair("gpu", one.gpu)}) {
    if (!speed) continue;
    line += fmt::format(R"(,"{0}_encode":{1:.0f},"{0}_decode":{2:.0f})", device, speed->encoding,
                        speed->decoding);
  }
  return fmt::format(R"({0},"pareto":{1},"picks":[{2}{3}{2}]}})", line, one.is_on_front,
                     one.picks.empty() ? "" : "\"", join(one.picks, R"(",")"));
}

std::string explored_csv(const Explored& one) {
  const auto speeds = [](const std::optional<CodecSpeed>& speed) {
    return speed ? fmt::format("{:.0f},{:.0f}", speed->encoding, speed->decoding) : ",";
  };
  return fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{}", csv_text(one.codec), one.bound,
                     one.raw_bytes, one.bytes, one.ratio(), one.error.largest, one.error.rms,
                     one.error.largest_share, one.error.rms_share, speeds(one.cpu), speeds(one.gpu),
                     one.is_on_front, join(one.picks, " "));
}

void print_explored_table(std::span<const Explored> all) {
  const bool has_cpu = std::ranges::any_of(all, [](auto& one) { return one.cpu.has_value(); });
  const bool has_gpu = std::ranges::any_of(all, [](auto& one) { return one.gpu.has_value(); });
  const auto share = [](double value) {
    return value == 0 ? "0" : fmt::format("{:.2g}%", 100 * value);
  };
  const auto speeds = [](const std::optional<CodecSpeed>& speed) {
    return speed ? fmt::format("{:>6.0f} {:>6.0f}", speed->encoding / 1e6, speed->decoding / 1e6)
                 : "";
  };
  std::vector<std::vector<std::string>> rows;
  const auto add = [&](std::vector<std::string> row, std::string cpu, std::string gpu,
                       std::string picks) {
    if (has_cpu) row.push_back(std::move(cpu));
    if (has_gpu) row.push_back(std::move(gpu));
    row.push_back(std::move(picks));
    rows.push_back(std::move(row));
  };
  add({"  CODEC", "    BYTES", "  RATIO", "MAX ERR", "RMS ERR"}, "CPU IN    OUT", "GPU IN    OUT",
      "BEST");
  for (size_t i = 0; i < all.size(); ++i) {
    const Explored& one = all[i];
    if (i > 0 && one.bound != all[i - 1].bound) rows.emplace_back();
    add({(one.is_on_front ? "* " : "  ") + one.codec, fmt::format("{:>9}", one.bytes),
         fmt::format("{:>7.2f}", one.ratio()), share(one.error.largest_share),
         share(one.error.rms_share)},
        speeds(one.cpu), speeds(one.gpu), join(one.picks, ", "));
  }
  print_table(rows);
  print_line(
      "\nIN and OUT are MB/s of rows encoded and decoded, from memory to memory with every lane "
      "busy.\nErrors are shares of a channel's range. No codec beats a * on size, error and speed "
      "at once.");
}

}  // namespace

bool Explored::is_picked(std::string_view pick) const {
  return std::ranges::find(picks, pick) != picks.end();
}

void rank(std::vector<Explored>& all) {
  for (Explored& one : all)
    one.is_on_front = std::ranges::none_of(all, [&](auto& other) { return outdoes(other, one); });
  for (auto first = all.begin(); first != all.end();) {
    const std::string bound = first->bound;
    auto end = first;
    for (auto next = first; next != all.end(); ++next) {
      if (next->bound == bound) std::rotate(end++, next, next + 1);
    }
    pick_among({std::exchange(first, end), end});
  }
}

void print_explored(std::span<const Explored> all, Style style) {
  if (style == Style::kTable) return print_explored_table(all);
  if (style == Style::kCsv) {
    print_line(
        "codec,bound,raw_bytes,bytes,ratio,max_error,rms_error,max_error_share,rms_error_share,"
        "cpu_encode,cpu_decode,gpu_encode,gpu_decode,pareto,picks");
  }
  for (const Explored& one : all)
    print_line(style == Style::kCsv ? explored_csv(one) : explored_json(one));
}

}  // namespace hartley::cli
