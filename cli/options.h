// Groups of options that several commands have.
#pragma once

#include "cli/command.h"
#include "engine/engine.h"
#include "formats/source_flags.h"
#include "hartley/client.h"

namespace hartley::cli {

constexpr const char* kCodecHelp =
    "A preset (fast, default, max) or stages joined by +, such as bwt+mtf+rle+huffman. Only "
    "quantize, as in quantize:abs=0.01, loses anything";

Result<Labels> parse_labels(const std::vector<std::string>& pairs);
void declare_zone(Command& command, std::string& name);

struct InputOptions : SourceFlags {
  struct Opened {
    std::shared_ptr<Input> input;
    std::unique_ptr<Source> source;
    std::string part;  // As in "256Hz", if the input has several rates.
  };

  std::string path;
  std::string annotator;
  bool is_quiet = false;

  void declare(Command& command, bool required = true);
  // All but the path.
  void declare_reading(Command& command);
  // All but the path and the clock.
  void declare_shape(Command& command);
  // One for each of the input's rates, or only that with the most samples.
  Result<std::vector<Opened>> open_parts(bool takes_all = true) const;
  Result<Opened> open() const;

 private:
  void declare_table(Command& command);
};

struct OutputOptions {
  std::string path;
  std::string format;
  std::string values;
  bool force = false;
  bool skip_gaps = false;

  void declare_file(Command& command, const std::string& help);
  // With the choice of format, for rows.
  void declare(Command& command);
  Result<Format> choose_format() const;
  // A signal that ends the process removes the unfinished file.
  Result<std::unique_ptr<Output>> create(Format chosen) const;
  Result<std::unique_ptr<Sink>> open_rows(Output& output, Format chosen,
                                          const Description& description) const;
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
  // For a verb, with those that stand before it.
  void declare(Command& command, const ServerOptions& before, bool retries = false) {
    outer = &before;
    declare(command, retries);
  }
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

inline bool is_pattern(std::string_view name) {
  return name.find_first_of("*?") != std::string_view::npos;
}

struct RangeOptions {
  struct Ends {
    Position from;
    Position to;
  };

  std::string from;
  std::string to;
  std::string zone;

  void declare(Command& command);
  // `stream` is a name or a pattern.
  Result<Ends> parse(const Client& client, const std::string& stream) const;
  // Whether a stream with this clock has times of the kind that the range is given in.
  bool suits(const Clock& clock) const;
  // Of the streams that fit a pattern, names on the standard error those that it does not suit.
  void mention_unsuited(std::span<const StreamInfo> streams) const;
};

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
