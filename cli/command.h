// Declaring subcommands. It keeps CLI11's header, which is slow to compile, in one file.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "cli/outline.h"
#include "cli/progress.h"
#include "kernels/core/error.h"

namespace CLI {
class App;
}

namespace hartley::cli {

// Values arrive as text, and each command parses them with messages of its own.
class Command {
 public:
  // Parses the arguments, runs the chosen command, and gives the exit status.
  static int main(int argc, char** argv, void (*declare)(Command&));

  Command add(const std::string& name, const std::string& help, const std::string& example = "");
  // The same command, whose next options are listed under this title.
  Command group(const std::string& title) const { return {app_, chosen_, title}; }
  Outlines outlines() const;

  void argument(const std::string& name, std::string& value, const std::string& help,
                bool required = true);
  void more_arguments(const std::string& name, std::vector<std::string>& values,
                      const std::string& help);
  void option(const std::string& names, const std::string& kind, std::string& value,
              const std::string& help);
  // It may be repeated.
  void option(const std::string& names, const std::string& kind, std::vector<std::string>& values,
              const std::string& help);
  // It takes all the values that follow it.
  void list_option(const std::string& names, const std::string& kind,
                   std::vector<std::string>& values, const std::string& help);
  void flag(const std::string& names, bool& value, const std::string& help);

  // Makes the object that receives the values, and has its run() called if this command is chosen.
  template <typename Action>
  Action& runs() {
    const auto action = std::make_shared<Action>();
    on_chosen([action] { return action->run(); });
    return *action;
  }

 private:
  Command(CLI::App& app, std::function<Status()>& chosen, std::string group = "Options")
      : app_(app), chosen_(chosen), group_(std::move(group)) {}
  void on_chosen(std::function<Status()> run);

  CLI::App& app_;
  std::function<Status()>& chosen_;
  std::string group_;
};

void add_serve(Command& root);
void add_demo(Command& root);
void add_push(Command& root);
void add_pull(Command& root);
void add_watch(Command& root);
void add_streams(Command& root);
void add_query(Command& root);
void add_alerts(Command& root);
void add_annotations(Command& root);
void add_measure(Command& root);
void add_histogram(Command& root);
void add_distance(Command& root);
void add_compress(Command& root);
void add_decompress(Command& root);
void add_inspect(Command& root);
void add_explore(Command& root);
void add_check(Command& root);
void add_holds(Command& root);
void add_backup(Command& root);
void add_bench(Command& root);
void add_completions(Command& root);
void add_man(Command& root);

// A line on the standard error.
template <typename... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  erase_progress();
  fmt::print(stderr, "{}\n", fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace hartley::cli
