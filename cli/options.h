// Groups of options that several commands have.
#pragma once

#include "cli/command.h"
#include "engine/engine.h"
#include "formats/rows.h"
#include "hartley/client.h"

namespace hartley::cli {

// Fails, naming the option, unless `text` is a whole number in the range.
Result<uint64_t> parse_option_count(std::string_view option, const std::string& text,
                                    uint64_t least, uint64_t most);
Result<Labels> parse_labels(const std::vector<std::string>& pairs);
std::vector<std::string> split_list(const std::string& text);

struct ZoneOption {
  std::string name;

  void declare(Command& command);
  // Makes it the zone of this process.
  Result<Zone> apply() const;
};

struct InputOptions {
  struct Opened {
    std::unique_ptr<Input> input;
    std::unique_ptr<Source> source;
  };

  std::string path;
  std::string format;
  std::string type;
  std::string channels;
  std::string rate;
  std::string start;
  std::string columns;
  ZoneOption zone;

  void declare(Command& command, bool required = true);
  Result<Opened> open() const;
};

struct OutputOptions {
  std::string path;
  std::string format;
  bool force = false;
  bool skip_gaps = false;

  void declare_file(Command& command, const std::string& help);
  // With the choice of format, for rows.
  void declare(Command& command);
  Result<Format> choose_format() const;
  // A signal that ends the process removes the unfinished file.
  Result<std::unique_ptr<Output>> create(Format chosen) const;
  Status allow(const Gap& gap) const;
};

struct ServerOptions {
  std::string servers;
  std::string retry_for;

  void declare(Command& command, bool retries = false);
  Result<Client> connect() const;
};

void declare_measures(Command& command, Measures& measures);

// OFFSET, or a TIME in any of its forms. One that counts from the first row asks the daemon for it.
Result<Position> parse_position(std::string_view option, const std::string& text, Zone zone,
                                const Client& client, const std::string& stream);

struct DeviceOption {
  std::string name = "auto";

  void declare(Command& command);
  Result<std::unique_ptr<Engine>> start_engine(const Input& input, size_t pool_bytes) const;
};

}  // namespace hartley::cli
