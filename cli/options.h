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
  bool is_quiet = false;  // The reader's notes have been shown already.

  void declare(Command& command, bool required = true);
  // All but the path.
  void declare_reading(Command& command);
  // All but the path and the clock.
  void declare_shape(Command& command);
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
  std::string token_file;
  bool tls = false;
  TlsOptions pem;
  // Those that stand before a verb, for what these leave out.
  const ServerOptions* outer = nullptr;

  void declare(Command& command, bool retries = false);
  Result<ClientOptions> resolve() const;
  Result<Client> connect() const;
};

struct RetentionOption {
  std::vector<std::string> pairs;

  void declare(Command& command);
  Result<Retention> parse() const;
};

void declare_measures(Command& command, Measures& measures);

// OFFSET, or a TIME in any of its forms. One that counts from the first row asks the daemon for it.
Result<Position> parse_position(std::string_view option, const std::string& text, Zone zone,
                                const Client& client, const std::string& stream);

struct DeviceOption {
  std::string name = "auto";
  std::string gpus = "0";

  void declare(Command& command, bool uses_every_gpu = false);
  // `work` is about what one core would take, in ns.
  Result<std::unique_ptr<Engine>> start_engine(uint64_t work, size_t pool_bytes) const;
  // For work that takes a few ns for each byte.
  Result<std::unique_ptr<Engine>> start_engine(const Input& input, size_t pool_bytes) const;
};

// Of input, in memory at once: a quarter of what this process may have.
uint64_t most_held_bytes();

}  // namespace hartley::cli
