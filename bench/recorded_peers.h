// The ratios of peers that are not run here, from tables that lie beside the signals. Each gives a
// ratio for every signal, or says why it cannot.
#pragma once

#include "harness.h"

namespace hartley::bench {

// From PEERS.tsv, whose columns are `file`, `raw` and each peer's size: the best of `peers`.
Result<std::vector<double>> recorded_cpu_ratios(const Setup& setup,
                                                const std::vector<std::string>& peers);
// From NVCOMP.tsv, whose columns include `file` and `ratio`: the best of each file's lines.
Result<std::vector<double>> recorded_nvcomp_ratios(const Setup& setup);

}  // namespace hartley::bench
