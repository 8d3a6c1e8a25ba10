#include "recorded_peers.h"

#include <algorithm>
#include <fstream>

#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley::bench {
namespace {

// The numbers of one line, by column.
using Line = std::map<std::string, double>;

// `ratio_of` gives 0 for a line that has none.
Result<std::vector<double>> best_ratios(const Setup& setup, const std::string& table,
                                        const std::function<double(Line&)>& ratio_of) {
  std::ifstream file(setup.folder + "/" + table);
  if (setup.folder.empty() || !file)
    return error(Code::kNotFound, "there is no {} beside the signals", table);
  std::vector<std::string> columns;
  std::map<std::string, double> best;
  for (std::string text; std::getline(file, text);) {
    if (text.empty() || text.starts_with('#')) continue;
    const std::vector<std::string_view> fields = split(text, '\t');
    if (columns.empty()) columns.assign(fields.begin(), fields.end());
    Line line;
    for (size_t i = 1; i < std::min(fields.size(), columns.size()); ++i)
      line[columns[i]] = parse_number(fields[i]).value_or(0);
    double& ratio = best[std::string(fields[0])];
    ratio = std::max(ratio, ratio_of(line));
  }
  std::vector<double> ratios;
  for (const Signal& signal : setup.signals) {
    ratios.push_back(best[signal.name + ".raw"]);
    if (ratios.back() == 0) return error(Code::kNotFound, "{} lacks {}", table, signal.name);
  }
  return ratios;
}

}  // namespace

Result<std::vector<double>> recorded_cpu_ratios(const Setup& setup,
                                                const std::vector<std::string>& peers) {
  return best_ratios(setup, "PEERS.tsv", [&](Line& line) {
    double ratio = 0;
    for (const std::string& peer : peers) {
      if (line[peer] > 0) ratio = std::max(ratio, line["raw"] / line[peer]);
    }
    return ratio;
  });
}

Result<std::vector<double>> recorded_nvcomp_ratios(const Setup& setup) {
  return best_ratios(setup, "NVCOMP.tsv", [](Line& line) { return line["ratio"]; });
}

}  // namespace hartley::bench
