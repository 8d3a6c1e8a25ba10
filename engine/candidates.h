// The codec SPECs that are worth trying on some rows.
#pragma once

#include "engine/specimen.h"

namespace hartley {

// The presets come first.
std::vector<std::string> lossless_candidates(const Specimen& specimen);
// `bound` is as in a SPEC: "rel=0.001".
std::vector<std::string> lossy_candidates(const Specimen& specimen, std::string_view bound);
// 1e-2, 1e-3 and 1e-4 of the range, where that lets a sample change. Text has none.
std::vector<std::string> usual_bounds(const Specimen& specimen);

}  // namespace hartley
