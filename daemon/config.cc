#include "daemon/config.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "formats/io.h"

namespace hartley {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20;
constexpr size_t kLongestFile = 4 * kMiB;

using Setter = std::function<Status(Config&, std::string_view)>;

struct Key {
  std::string_view path;
  Setter set;
  bool is_list = false;  // Its items reach `set` joined by commas.
};

Setter size(uint64_t Config::* field, uint64_t least, uint64_t most) {
  return [=](Config& config, std::string_view text) -> Status {
    HARTLEY_ASSIGN(config.*field, parse_size(text));
    if (config.*field >= least && config.*field <= most) return {};
    return error(Code::kUsage, "{} is out of range; it must be from {} to {}", text,
                 format_size(least), format_size(most));
  };
}

Setter count(uint64_t Config::* field, uint64_t least, uint64_t most) {
  return [=](Config& config, std::string_view text) {
    config.*field = parse_count(text).value_or(most + 1);
    if (config.*field >= least && config.*field <= most) return Status();
    return error(Code::kUsage, "{} must be a whole number from {} to {}", quoted_text(text), least,
                 most);
  };
}

Setter duration(Duration Config::* field, std::string_view least, std::string_view most) {
  return [=](Config& config, std::string_view text) -> Status {
    HARTLEY_ASSIGN(config.*field, parse_duration(text));
    if (config.*field >= *parse_duration(least) && config.*field <= *parse_duration(most))
      return {};
    return error(Code::kUsage, "{} is out of range; it must be from {} to {}", text, least, most);
  };
}

template <typename Enum>
Setter choice(Enum Config::* field, std::vector<std::string_view> names) {
  return [field, names = std::move(names)](Config& config, std::string_view text) {
    const auto found = std::ranges::find(names, text);
    if (found == names.end()) return unknown_name("value", text, names);
    config.*field = static_cast<Enum>(found - names.begin());
    return Status();
  };
}

Setter address(std::string Config::* field, bool takes_unix) {
  return [=](Config& config, std::string_view text) {
    constexpr size_t kLongestSocket = 107;
    config.*field = text;
    if (!takes_unix || !text.starts_with("unix:")) return parse_host_port(text).status();
    if (text.size() > 5 && text.size() - 5 <= kLongestSocket) return Status();
    return error(Code::kUsage, "a socket's path must have from 1 to {} bytes", kLongestSocket);
  };
}

const std::vector<Key>& keys() {
  static const std::vector<Key> all = {
      {"listen", address(&Config::listen, true)},
      {"http", address(&Config::http, false)},
      {"data_dir",
       [](Config& config, std::string_view text) {
         config.data_dir = text;
         return text.empty() ? error(Code::kUsage, "it must name a folder") : Status();
       }},
      {"device", choice(&Config::device, {"auto", "cpu", "gpu"})},
      {"log_level", choice(&Config::log_level, {"debug", "info", "warn", "error"})},
      {"shutdown_timeout", duration(&Config::shutdown_timeout, "1ms", "1d")},
      {"memory.pool", size(&Config::pool_bytes, 16 * kMiB, kMiB * kMiB)},
      {"memory.stream_share", size(&Config::stream_share, 4 * kMiB, kMiB * kMiB)},
      {"engine.cpu_threads", count(&Config::cpu_threads, 0, 1024)},
      {"engine.gpus",
       [](Config& config, std::string_view text) -> Status {
         HARTLEY_ASSIGN(config.gpus, parse_gpus(text));
         return {};
       },
       true},
      {"engine.gpu_lanes", count(&Config::gpu_lanes, 1, 32)},
      {"engine.batch_size", size(&Config::batch_bytes, kMiB, 256 * kMiB)},
      {"engine.batch_deadline", duration(&Config::batch_deadline, "0ms", "1s")},
      {"store.backend", choice(&Config::backend, {"local", "none"})},
      {"store.commit_interval", duration(&Config::commit_interval, "0ms", "10s")},
      {"store.frame_age", duration(&Config::frame_age, "1ms", "365d")},
      {"store.segment_size", size(&Config::segment_bytes, kMiB, 1024 * kMiB)},
      {"grpc.threads", count(&Config::grpc_threads, 0, 256)},
      {"grpc.max_message", size(&Config::max_message, 4 * kMiB, 1024 * kMiB)},
      {"grpc.buffers", size(&Config::grpc_buffers, 8 * kMiB, kMiB * kMiB)},
      {"grpc.max_readers", count(&Config::max_readers, 1, 4096)},
      {"grpc.max_one_off_calls", count(&Config::max_one_off_calls, 1, 256)},
      {"metrics.results",
       [](Config& config, std::string_view text) {
         config.result_patterns.clear();
         for (const std::string_view pattern : split(text, ','))
           config.result_patterns.emplace_back(trim(pattern));
         return Status();
       },
       true},
      {"metrics.max_series", count(&Config::max_series, 0, 1'000'000)},
      {"metrics.stale_after", duration(&Config::stale_after, "1ms", "365d")},
  };
  return all;
}

Status wrong(const YAML::Node& node, std::string_view key, std::string_view problem) {
  return error(Code::kUsage, "line {}: {}: {}", node.Mark().line + 1, printable(key), problem);
}

Status unknown_key(const YAML::Node& node, const std::string& key,
                   std::span<const std::string_view> known) {
  // A key in the wrong section is nearer to its namesake than to anything else.
  const auto last_part = [](std::string_view path) { return path.substr(path.rfind('.') + 1); };
  const auto namesake = std::ranges::find(known, last_part(key), last_part);
  return error(Code::kUsage, "line {}: unknown key {}; the nearest valid key is '{}'",
               node.Mark().line + 1, quoted_text(key),
               namesake != known.end() ? *namesake : nearest(key, known));
}

// Calls `each` with the key's node, its text and its value. An empty value is as good as none.
template <typename Each>
Status for_each_entry(const YAML::Node& map, std::string_view name, Each each) {
  if (map.IsNull()) return {};
  if (!map.IsMap()) return wrong(map, name, "it must be a mapping of keys to values");
  std::set<std::string> seen;
  for (const auto& entry : map) {
    const std::string& key = entry.first.Scalar();
    if (!seen.insert(key).second) return wrong(entry.first, key, "the key is given twice");
    HARTLEY_TRY(each(entry.first, key, entry.second));
  }
  return {};
}

Result<std::vector<std::string>> texts_of(const YAML::Node& value, std::string_view key,
                                          bool is_list) {
  if (value.IsScalar()) return std::vector{value.Scalar()};
  if (!is_list || !value.IsSequence())
    return wrong(value, key, is_list ? "it must be a list" : "it must be a single value");
  std::vector<std::string> texts;
  for (const auto& item : value) {
    if (!item.IsScalar()) return wrong(item, key, "each item must be text; put it in quotes");
    texts.push_back(item.Scalar());
  }
  return texts;
}

Status check_rule(const StreamRule& rule) {
  if (!rule.codec.empty()) HARTLEY_TRY(parse_codec(rule.codec).status());
  if (rule.measures.specs == std::vector<std::string>{"none"}) return {};
  // Durations are checked against each stream's own rate later. Here they need only fit some rate.
  Status status;
  for (const Rate rate : {Rate{1000, 1}, Rate{1'000'000'000, 1}, Rate{1, 10}}) {
    status = parse_measures(rule.measures.specs.empty() ? default_measures() : rule.measures.specs,
                            {{Clock::Kind::kRate, rate}, rule.measures.window, rule.measures.hop})
                 .status();
    if (status.ok()) break;
  }
  return status;
}

Status read_rule(const YAML::Node& map, StreamRule& rule) {
  constexpr std::array<std::string_view, 5> kKeys = {"match", "codec", "window", "hop", "measures"};
  const std::array texts = {&rule.match, &rule.codec, &rule.measures.window, &rule.measures.hop};
  return for_each_entry(
      map, "streams",
      [&](const YAML::Node& at, const std::string& key, const YAML::Node& value) -> Status {
        const size_t index = std::ranges::find(kKeys, key) - kKeys.begin();
        if (index == kKeys.size()) return unknown_key(at, key, kKeys);
        if (value.IsNull()) return {};
        HARTLEY_ASSIGN(const auto given, texts_of(value, key, index == texts.size()));
        if (index < texts.size()) {
          *texts.at(index) = given[0];
        } else {
          rule.measures.specs = given.empty() ? std::vector<std::string>{"none"} : given;
        }
        const Status status = check_rule(rule);
        return status.ok() ? status : wrong(at, key, status.message());
      });
}

Status read_section(const YAML::Node& map, const std::string& section, Config& config) {
  std::vector<std::string_view> known = {"streams"};
  for (const Key& key : keys()) {
    known.push_back(key.path);
    known.push_back(key.path.substr(0, key.path.find('.')));
  }
  const std::string name = section.empty() ? "the file" : section;
  return for_each_entry(
      map, name,
      [&](const YAML::Node& at, const std::string& last, const YAML::Node& value) -> Status {
        const std::string path = section.empty() ? last : section + "." + last;
        if (std::ranges::find(known, path) == known.end()) return unknown_key(at, path, known);
        if (value.IsNull()) return {};
        if (path == "streams") {
          if (!value.IsSequence())
            return wrong(at, path, "it must be a list of rules, each starting '- match:'");
          for (const auto& item : value)
            HARTLEY_TRY(read_rule(item, config.streams.emplace_back()));
          return {};
        }
        const auto key = std::ranges::find(keys(), path, &Key::path);
        if (key == keys().end()) return read_section(value, path, config);
        HARTLEY_ASSIGN(const auto texts, texts_of(value, path, key->is_list));
        const Status status =
            key->set(config, join(std::vector<std::string_view>(texts.begin(), texts.end()), ","));
        return status.ok() ? status : wrong(at, path, status.message());
      });
}

Status read_file(const std::string& path, Config& config) {
  HARTLEY_ASSIGN(const auto input, Input::open(path));
  HARTLEY_ASSIGN(const ByteView text, input->peek(kLongestFile + 1));
  if (text.size() > kLongestFile)
    return error(Code::kLimit, "{} is longer than {}", input->name(), format_size(kLongestFile));
  try {
    const std::vector<YAML::Node> documents = YAML::LoadAll(std::string(text_of(text)));
    if (documents.size() > 1 && !documents[1].IsNull())
      return wrong(documents[1], "---", "the file must be one YAML document").at(input->name());
    return documents.empty() ? Status() : read_section(documents[0], "", config).at(input->name());
  } catch (const YAML::Exception& failure) {
    return error(Code::kUsage, "{}: line {}: this is not valid YAML: {}", input->name(),
                 failure.mark.line + 1, printable(failure.msg));
  }
}

std::string variable_of(std::string_view path) {
  std::string name = "HARTLEY_";
  for (const char c : path) name += c == '.' ? '_' : static_cast<char>(std::toupper(c));
  return name;
}

}  // namespace

Result<HostPort> parse_host_port(std::string_view text) {
  const size_t colon = text.rfind(':');
  const uint64_t port = colon == std::string_view::npos
                            ? UINT64_MAX
                            : parse_count(text.substr(colon + 1)).value_or(UINT64_MAX);
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || port > UINT16_MAX || host.find('/') != std::string_view::npos) {
    return error(Code::kUsage, "{} is not an address; give HOST:PORT, as in 127.0.0.1:7420",
                 quoted_text(text));
  }
  return HostPort{std::string(host), static_cast<uint16_t>(port)};
}

StreamRule Config::resolve(std::string_view stream, StreamRule given) const {
  const auto fill = [](auto& field, const auto& fallback) {
    if (field.empty()) field = fallback;
  };
  for (const StreamRule& rule : streams) {
    if (!matches_pattern(rule.match, stream)) continue;
    fill(given.measures.specs, rule.measures.specs);
    // A hop goes with the window that it was written for.
    if (given.measures.window.empty()) fill(given.measures.hop, rule.measures.hop);
    fill(given.measures.window, rule.measures.window);
    fill(given.codec, rule.codec);
  }
  fill(given.measures.specs, default_measures());
  fill(given.codec, Codec().spec);
  if (given.measures.specs == std::vector<std::string>{"none"}) given.measures.specs.clear();
  return given;
}

Result<Config> load_config(const ConfigSources& sources) {
  Config config;
  if (const Status read = sources.file.empty() ? Status() : read_file(sources.file, config);
      !read.ok()) {
    return Status(Code::kInvalid, read.message());
  }
  for (const Key& key : keys()) {
    const std::string variable = variable_of(key.path);
    const char* value = sources.environment(variable.c_str());
    if (const auto flag = sources.flags.find(std::string(key.path)); flag != sources.flags.end()) {
      std::string option = "--" + flag->first;
      std::ranges::replace(option, '_', '-');
      HARTLEY_TRY(key.set(config, flag->second).at(option));
    } else if (value != nullptr && *value != '\0') {
      HARTLEY_TRY(key.set(config, value).at(variable));
    }
  }
  if (config.share_bytes() > config.pool_bytes / 4 * 3) {
    return error(Code::kUsage,
                 "memory.stream_share ({}) must be at most three quarters of memory.pool ({})",
                 format_size(config.share_bytes()), format_size(config.pool_bytes));
  }
  if (config.grpc_buffers < 2 * config.max_message) {
    return error(Code::kUsage, "grpc.buffers ({}) must be at least twice grpc.max_message ({})",
                 format_size(config.grpc_buffers), format_size(config.max_message));
  }
  return config;
}

}  // namespace hartley
