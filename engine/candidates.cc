#include "engine/candidates.h"

#include <algorithm>

#include "kernels/core/error.h"

namespace hartley {

std::vector<std::string> lossless_candidates(const Specimen& specimen) {
  const Description& description = specimen.description;
  std::vector<std::string> specs = {"fast", "default", "max", "zstd", "bwt+mtf+rle+rans"};
  const auto add = [&](const std::string& start, std::initializer_list<const char*> ends) {
    for (const char* end : ends) specs.push_back(start + end);
  };
  if (specimen.is_text()) {
    add("", {"bwt+mtf+rle+huffman", "bwt+mtf+rle+arithmetic", "huffman"});
    return specs;
  }
  const bool has_floats = is_float(description.type);
  add(has_floats ? "decimal+" : "",
      {"delta+huffman", "delta+rans", "delta+rle+rans", "lpc+rans", "lpc+arithmetic"});
  if (has_floats) add("dictionary+", {"delta+rans", "lpc+rans"});
  // Short channels share a group, in which `lag` reaches the channel before.
  if (description.image.pixels() > 0 || description.channel_count() > 32)
    add("lag+", {"rans", "delta+rans"});
  if (description.image.pixels() > 0) add("spatial+", {"fast", "default", "max"});
  if (!has_floats) add("wavelet53+", {"default"});
  return specs;
}

std::vector<std::string> lossy_candidates(const Specimen& specimen, std::string_view bound) {
  std::vector<std::string> specs;
  for (const char* rest :
       {"fast", "default", "max", "delta+arithmetic", "dct+default", "wavelet97+default"})
    specs.push_back(fmt::format("quantize:{}+{}", bound, rest));
  if (specimen.description.image.pixels() > 0)
    specs.push_back(fmt::format("quantize:{}+spatial+default", bound));
  return specs;
}

std::vector<std::string> usual_bounds(const Specimen& specimen) {
  std::vector<std::string> bounds;
  if (specimen.is_text()) return bounds;
  const long double widest = std::ranges::max(specimen.ranges());
  for (const double share : {1e-4, 1e-3, 1e-2}) {
    if (is_float(specimen.description.type) ? widest > 0 : share * widest >= 1)
      bounds.push_back(fmt::format("rel={}", share));
  }
  return bounds;
}

}  // namespace hartley
