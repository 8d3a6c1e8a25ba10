// Reading the daemon's YAML files, with errors that give the line.
#pragma once

#include <yaml-cpp/yaml.h>

#include <functional>

#include "kernels/core/error.h"

namespace hartley::yaml {

// Fails if it is too long to be one of the daemon's.
Result<std::string> read_file(const std::string& path);

// Gives `read` the text's one document, which is null if it is empty. The parser's own words may
// quote the text, so they are left out if that is secret.
enum class Text : uint8_t { kPlain, kSecret };
Status parse(std::string_view text, Text kind,
             const std::function<Status(const YAML::Node&)>& read);

Status wrong(const YAML::Node& node, std::string_view key, std::string_view problem);

// Calls `each` with the key's node, its text and its value. An empty value is as good as none.
using EachEntry = std::function<Status(const YAML::Node&, const std::string&, const YAML::Node&)>;
Status for_each_entry(const YAML::Node& map, std::string_view name, const EachEntry& each);

Result<std::vector<std::string>> texts_of(const YAML::Node& value, std::string_view key,
                                          bool is_list);

}  // namespace hartley::yaml
