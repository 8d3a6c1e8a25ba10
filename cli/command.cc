#include "cli/command.h"

#include <CLI/CLI.hpp>

#include "kernels/core/text.h"

namespace hartley::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

constexpr std::string_view kExample = "Example:\n  ";

Outline outline_of(const CLI::App& app, const std::string& path) {
  const std::string footer = app.get_footer();
  Outline outline{path, app.get_name(), app.get_description(),
                  footer.substr(std::min(kExample.size(), footer.size()))};
  for (const CLI::Option* option : app.get_options()) {
    Outline::Option& own = outline.options.emplace_back();
    for (const std::string& name : option->get_snames()) own.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) own.names.push_back("--" + name);
    if (own.names.empty()) own.names.push_back(option->get_name(true));
    own.kind = option->get_items_expected_max() == 0 ? "" : option->get_type_name();
    own.help = option->get_description();
  }
  return outline;
}

// What is wrong with the first word that a command had no use for.
std::optional<std::string> unknown_word(const CLI::App& command) {
  if (command.remaining().empty()) return std::nullopt;
  const std::string word = command.remaining()[0];
  std::vector<std::string_view> known;
  if (!word.starts_with("--")) {
    for (const CLI::App* verb : command.get_subcommands({})) known.push_back(verb->get_name());
    return known.empty() ? std::nullopt
                         : std::optional(unknown_name("command", word, known).message());
  }
  const Outline outline = outline_of(command, "");
  for (const Outline::Option& option : outline.options) known.push_back(option.names.back());
  const std::string name = word.substr(0, word.find('='));
  const std::optional<std::string_view> meant = near_miss(name, known);
  return "unknown option " + quoted_text(name) +
         (meant ? fmt::format(" (did you mean {}?)", *meant) : "");
}

int report_usage(const CLI::App& app, const CLI::ParseError& failure) {
  const CLI::App* command = &app;
  std::string path = app.get_name();
  std::optional<std::string> problem = unknown_word(app);
  while (!problem && !command->get_subcommands().empty()) {
    command = command->get_subcommands()[0];
    path += " " + command->get_name();
    problem = unknown_word(*command);
  }
  if (command == &app && !problem) {
    fmt::print(stderr, "{}", app.help());
  } else {
    say("hartley: {}; see '{} --help'", problem.value_or(printable(failure.what())), path);
  }
  return kWrongUsage;
}

}  // namespace

int Command::main(int argc, char** argv, void (*declare)(Command&)) {
  CLI::App app("Measures the entropy of sensor streams and stores them compressed.", "hartley");
  app.set_version_flag("--version", "hartley " HARTLEY_VERSION);
  app.footer(std::string(kExample) +
             "hartley measure recording.csv --measure sample --window 1000");
  app.require_subcommand(1);
  app.get_formatter()->column_width(28);
  std::function<Status()> chosen;
  Command root(app, chosen);
  declare(root);
  std::vector<const char*> words(argv, argv + argc);
  if (argc > 1 && words[1] == std::string_view("help")) {
    words.erase(words.begin() + 1);
    words.push_back("--help");
  }
  try {
    app.parse(static_cast<int>(words.size()), words.data());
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
  added->footer(example.empty() ? "" : std::string(kExample) + example);
  return {*added, chosen_};
}

Outlines Command::outlines() const {
  Outlines all;
  std::vector<std::pair<const CLI::App*, size_t>> left = {{&app_, 0}};  // With their parents.
  while (!left.empty()) {
    const auto [app, parent] = left.back();
    left.pop_back();
    if (app != &app_) all[parent].verbs.push_back(all.size());
    all.push_back(outline_of(*app, (app == &app_ ? "" : all[parent].path + " ") + app->get_name()));
    const std::vector<const CLI::App*> verbs = app->get_subcommands({});
    for (size_t i = verbs.size(); i-- > 0;) left.emplace_back(verbs[i], all.size() - 1);
  }
  return all;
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
  app_.add_option(names, value, help)->group(group_)->type_name(kind);
}

void Command::option(const std::string& names, const std::string& kind,
                     std::vector<std::string>& values, const std::string& help) {
  app_.add_option(names, values, help)->group(group_)->type_name(kind)->allow_extra_args(false);
}

void Command::list_option(const std::string& names, const std::string& kind,
                          std::vector<std::string>& values, const std::string& help) {
  app_.add_option(names, values, help)->group(group_)->type_name(kind);
}

void Command::flag(const std::string& names, bool& value, const std::string& help) {
  app_.add_flag(names, value, help)->group(group_);
}

void Command::on_chosen(std::function<Status()> run) {
  // An inner command's callback runs before that of the command around it.
  app_.callback([&chosen = chosen_, run = std::move(run)] {
    if (!chosen) chosen = run;
  });
}

}  // namespace hartley::cli
