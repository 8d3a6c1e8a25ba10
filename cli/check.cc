#include "cli/command.h"
#include "daemon/config.h"

namespace hartley::cli {
namespace {

struct Check {
  std::string file;

  Status run() const {
    if (file.empty()) return error(Code::kUsage, "name the file to check with --config");
    HARTLEY_TRY(load_config({.file = file}).status());
    fmt::print("{}: ok\n", printable(file));
    return {};
  }
};

}  // namespace

void add_check(Command& root) {
  Command command = root.add("check", "Check a configuration without starting the daemon",
                             "hartley check --config hartley.yaml");
  command.option("--config", "FILE", command.runs<Check>().file,
                 "The YAML file, which is read together with any HARTLEY_* variables");
}

}  // namespace hartley::cli
