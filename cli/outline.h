// What the commands and their options are, for the texts that are made from that.
#pragma once

#include <string>
#include <vector>

namespace hartley::cli {

struct Outline {
  struct Option {
    std::vector<std::string> names;  // With their dashes. An argument has none of those.
    std::string kind;                // Of its value; empty for a flag.
    std::string help;

    bool is_argument() const { return !names[0].starts_with('-'); }
  };

  std::string path;  // As in "hartley streams create".
  std::string name;
  std::string help;
  std::string example;
  std::vector<Option> options;
  std::vector<size_t> verbs;  // Indexes of the commands under it.
};

// The program itself comes first.
using Outlines = std::vector<Outline>;

}  // namespace hartley::cli
