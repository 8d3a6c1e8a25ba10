#pragma once

#include <filesystem>
#include <fstream>

#include "kernels/core/bytes.h"
#include "kernels/core/error.h"

namespace hartley::fuzz {

// Puts the seeds in the first folder among libFuzzer's arguments, if there is one.
inline void write_seeds(const std::vector<Bytes>& seeds, int count, char** arguments) {
  for (const char* argument : std::span(arguments, count).subspan(1)) {
    if (!std::filesystem::is_directory(argument)) continue;
    for (const Bytes& seed : seeds) {
      std::ofstream file(fmt::format("{}/seed-{:08x}", argument, crc32c(seed)), std::ios::binary);
      HARTLEY_CHECK((file << text_of(seed)).flush().good());
    }
    return;
  }
}

inline std::vector<Bytes> seeds_of(std::initializer_list<std::string_view> texts) {
  std::vector<Bytes> seeds;
  for (const std::string_view text : texts) seeds.emplace_back(text.begin(), text.end());
  return seeds;
}

}  // namespace hartley::fuzz
