#include "daemon/store/check.h"

#include "cli/description_json.h"
#include "cli/options.h"
#include "cli/printing.h"
#include "daemon/access/gate.h"

namespace hartley::cli {
namespace {

void print(const Flaw& flaw, Style style) {
  const bool has_rows = flaw.first < flaw.end;
  if (style == Style::kJson) {
    Json json = {{"kind", flaw.kind == Flaw::Kind::kLoss ? "loss" : "damage"},
                 {"cause", printable(flaw.cause)}};
    if (!flaw.stream.empty()) json["stream"] = flaw.stream;
    if (!flaw.measure.empty()) json["measure"] = flaw.measure;
    if (has_rows) json.update({{"start", flaw.first.value}, {"end", flaw.end.value}});
    return fmt::print("{}\n", json.dump());
  }
  std::string line = flaw.stream.empty() ? "" : fmt::format("stream '{}': ", flaw.stream);
  if (has_rows) {
    line += fmt::format(
        "{} {} to {}: ",
        flaw.measure.empty() ? "rows" : "results of " + flaw.measure + " for the windows from row",
        flaw.first, flaw.end);
  }
  fmt::print("{}\n", printable(line + flaw.cause));
}

struct Check {
  std::string file;
  std::string folder;
  bool repair = false;
  bool insecure = false;
  std::string format = "table";

  Status run() const {
    if (file.empty() == folder.empty())
      return error(Code::kUsage, "name either a file with --config or a folder with --data-dir");
    if (repair && folder.empty()) return error(Code::kUsage, "--repair goes with --data-dir");
    return folder.empty() ? check_config() : check_data();
  }

  Status check_config() const {
    HARTLEY_ASSIGN(Config config, load_config({.file = file}));
    config.insecure = config.insecure || insecure;
    if (const Status opened = Gate::open(config).status(); !opened.ok())
      return {Code::kInvalid, opened.message()};
    fmt::print("{}: ok\n", printable(file));
    return {};
  }

  Status check_data() const {
    HARTLEY_ASSIGN(const Style style, parse_style(format, false));
    const LocalStoreOptions options{
        .folder = folder, .files = FileSystem::posix(FileSystem::BadSectors::kReadAsZeros)};
    HARTLEY_ASSIGN(CheckReport report, check_folder(options));
    if (repair && report.has_damage()) {
      HARTLEY_TRY(repair_folder(options));
      HARTLEY_ASSIGN(report, check_folder(options));
    }
    for (const Flaw& flaw : report.flaws) print(flaw, style);
    std::fflush(stdout);
    if (report.has_damage()) {
      return error(Code::kDamaged, "{} is {}", printable(folder),
                   repair ? "still damaged; is the disk failing?"
                          : "damaged; restore what a backup has, and then --repair keeps all that "
                            "can be read, and moves the rest aside");
    }
    say("{} is sound{}: {} streams, {} frames, {}", printable(folder),
        report.flaws.empty() ? "" : ", but for what is listed as lost", report.streams,
        report.frames, format_size(report.bytes));
    return {};
  }
};

}  // namespace

void add_check(Command& root) {
  Command command =
      root.add("check", "Check a configuration or a data folder, with no daemon on it",
               "hartley check --data-dir /var/lib/hartley");
  Check& check = command.runs<Check>();
  command.option(
      "--config", "FILE", check.file,
      "A YAML file, with any HARTLEY_* variables and the certificates and tokens that it names");
  command.flag("--insecure", check.insecure, "As for serve");
  command.option("--data-dir", "DIR", check.folder, "A data folder, all of which is read");
  command.flag("--repair", check.repair, "Mend it, and list what could not be recovered");
  command.option("--format", "FORMAT", check.format, "table (the default) or json");
}

}  // namespace hartley::cli
