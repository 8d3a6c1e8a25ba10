// Ratio against speed, as an SVG picture.
#pragma once

#include "harness.h"

namespace hartley::bench {

// A panel for encoding and one for decoding. It follows the reader's light or dark scheme, and
// paints its own background, so it is legible on a page of either.
std::string draw_chart(const std::vector<Point>& points, const std::string& caption);

}  // namespace hartley::bench
