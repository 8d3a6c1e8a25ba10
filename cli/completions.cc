// Completions for shells. The scripts hold only the names and help of this program.
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/command.h"
#include "kernels/core/text.h"

namespace hartley::cli {
namespace {

constexpr std::string_view kBash = R"sh(_hartley() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} command=hartley verbs= options= each
  for each in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$command $each" in
      {}) command="$command $each" ;;
    esac
  done
  case $command in
{}  esac
  if [[ $word == -* ]]; then
    COMPREPLY=($(compgen -W "$options" -- "$word"))
  elif [[ ${{COMP_WORDS[COMP_CWORD-1]}} != -* ]]; then
    COMPREPLY=($(compgen -W "$verbs" -- "$word"))
  fi
}}
complete -o default -F _hartley hartley
)sh";

std::vector<std::string> verbs_of(const Outline& command, const Outlines& all) {
  std::vector<std::string> names;
  names.reserve(command.verbs.size());
  for (const size_t verb : command.verbs) names.push_back(all[verb].name);
  return names;
}

std::string for_bash(const Outlines& all) {
  std::vector<std::string> paths;
  std::string cases;
  for (const Outline& command : all) {
    if (&command != all.data()) paths.push_back("'" + command.path + "'");
    std::vector<std::string> names;
    for (const Outline::Option& option : command.options) {
      if (!option.is_argument())
        names.insert(names.end(), option.names.begin(), option.names.end());
    }
    cases += fmt::format("    '{}') verbs='{}' options='{}' ;;\n", command.path,
                         fmt::join(verbs_of(command, all), " "), fmt::join(names, " "));
  }
  return fmt::format(kBash, fmt::join(paths, " | "), cases);
}

std::string fish_text(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text)
    quoted += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return quoted + "'";
}

std::string for_fish(const Outlines& all) {
  std::string script;
  for (const Outline& command : all) {
    std::string when = &command == all.data() ? "__fish_use_subcommand" : "true";
    for (const std::string_view word : split(command.path, ' ')) {
      if (word != all[0].name) when += fmt::format("; and __fish_seen_subcommand_from {}", word);
    }
    const std::string start = fmt::format("complete -c hartley -n '{}'", when);
    for (const size_t verb : command.verbs)
      script +=
          fmt::format("{} -f -a {} -d {}\n", start, all[verb].name, fish_text(all[verb].help));
    for (const Outline::Option& option : command.options) {
      if (option.is_argument()) continue;
      script += start;
      for (const std::string& name : option.names)
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      script += fmt::format("{} -d {}\n", option.kind.empty() ? "" : " -r", fish_text(option.help));
    }
  }
  return script;
}

struct Completions {
  std::string shell;
  std::function<Outlines()> outlines;

  Status run() const {
    constexpr std::array<std::string_view, 3> kShells = {"bash", "zsh", "fish"};
    if (std::ranges::count(kShells, shell) == 0) return unknown_name("shell", shell, kShells);
    if (shell == "zsh") fmt::print("autoload -U +X bashcompinit && bashcompinit\n");
    fmt::print("{}", shell == "fish" ? for_fish(outlines()) : for_bash(outlines()));
    return {};
  }
};

}  // namespace

void add_completions(Command& root) {
  Command command = root.add("completions", "Print a script that completes commands and options",
                             "source <(hartley completions bash)");
  Completions& completions = command.runs<Completions>();
  completions.outlines = [root] { return root.outlines(); };
  command.argument("SHELL", completions.shell, "bash, zsh or fish");
}

}  // namespace hartley::cli
