#include "cli/command.h"

#include <CLI/CLI.hpp>

#include "kernels/core/text.h"

namespace hartley::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

int report_usage(const CLI::App& app, const CLI::ParseError& failure) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  if (chosen.empty() && !app.remaining().empty()) {
    std::vector<std::string_view> names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    say("hartley: {}", unknown_name("command", app.remaining()[0], names).message());
  } else if (chosen.empty()) {
    fmt::print(stderr, "{}", app.help());
  } else {
    say("hartley: {}; see 'hartley {} --help'", printable(failure.what()), chosen[0]->get_name());
  }
  return kWrongUsage;
}

}  // namespace

int Command::main(int argc, char** argv, void (*declare)(Command&)) {
  CLI::App app("Measures the entropy of sensor streams and stores them losslessly.", "hartley");
  app.set_version_flag("--version", "hartley " HARTLEY_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->column_width(28);
  std::function<Status()> chosen;
  Command root(app, chosen);
  declare(root);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& failure) {
    return failure.get_exit_code() == 0 ? app.exit(failure) : report_usage(app, failure);
  }
  Status status = chosen();
  if (status.ok() && std::fflush(stdout) != 0) status = system_error("write", "standard output");
  if (status.ok()) return 0;
  say("hartley: {}", status.message());
  return status.code() == Code::kUsage ? kWrongUsage : kFailure;
}

Command Command::add(const std::string& name, const std::string& help, const std::string& example) {
  CLI::App* added = app_.add_subcommand(name, help);
  added->require_subcommand(0, 1);
  added->footer(example.empty() ? "" : "Example:\n  " + example);
  return {*added, chosen_};
}

void Command::argument(const std::string& name, std::string& value, const std::string& help,
                       bool required) {
  app_.add_option(name, value, help)->type_name("")->required(required);
}

void Command::more_arguments(const std::string& name, std::vector<std::string>& values,
                             const std::string& help) {
  app_.add_option_function<std::vector<std::string>>(
          name,
          [&values](const std::vector<std::string>& more) {
            values.insert(values.end(), more.begin(), more.end());
          },
          help)
      ->type_name("");
}

void Command::option(const std::string& names, const std::string& kind, std::string& value,
                     const std::string& help) {
  app_.add_option(names, value, help)->type_name(kind);
}

void Command::option(const std::string& names, const std::string& kind,
                     std::vector<std::string>& values, const std::string& help) {
  app_.add_option(names, values, help)->type_name(kind)->allow_extra_args(false);
}

void Command::list_option(const std::string& names, const std::string& kind,
                          std::vector<std::string>& values, const std::string& help) {
  app_.add_option(names, values, help)->type_name(kind);
}

void Command::flag(const std::string& names, bool& value, const std::string& help) {
  app_.add_flag(names, value, help);
}

void Command::on_chosen(std::function<Status()> run) {
  // An inner command's callback runs before that of the command around it.
  app_.callback([&chosen = chosen_, run = std::move(run)] {
    if (!chosen) chosen = run;
  });
}

}  // namespace hartley::cli
