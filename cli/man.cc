// The manual page, in roff.
#include <fmt/ranges.h>

#include "cli/command.h"

namespace hartley::cli {
namespace {

constexpr std::string_view kEnding = R"(.SH ENVIRONMENT
.TP
.B HARTLEY_SERVER
The daemon's addresses, in place of \-\-server.
.TP
.B HARTLEY_TOKEN
The bearer token, in place of \-\-token\-file.
.TP
.B TMPDIR
Where a pipe is kept if its format must be read out of order.
.SH EXIT STATUS
0 is success, 1 a failure and 2 wrong usage. A command that fails leaves no partial output.
)";

std::string roff(std::string_view text) {
  std::string out = "\\&";
  for (const char c : text)
    out += c == '-' ? "\\-" : c == '\\' ? "\\e" : c == '\'' ? "\\(aq" : std::string{c};
  return out;
}

struct Man {
  std::function<Outlines()> outlines;

  Status run() const {
    const Outlines all = outlines();
    fmt::print(".TH HARTLEY 1 \"\" Hartley\n.SH NAME\nhartley \\- {}\n", all[0].help);
    fmt::print(".SH SYNOPSIS\n.B hartley\n.I COMMAND\n.RI [ OPTIONS ]\n.SH COMMANDS\n");
    for (const Outline& command : std::span(all).subspan(1)) {
      std::string usage = command.path;
      for (const Outline::Option& option : command.options) {
        if (option.is_argument()) usage += " " + option.names[0];
      }
      fmt::print(".SS {}\n{}.\n", roff(usage), roff(command.help));
      if (!command.example.empty()) fmt::print(".PP\n.EX\n{}\n.EE\n", roff(command.example));
      for (const Outline::Option& option : command.options) {
        if (option.names.back() == "--help") continue;
        fmt::print(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n",
                   roff(fmt::format("{}", fmt::join(option.names, ", "))), roff(option.kind),
                   roff(option.help));
      }
    }
    fmt::print("{}", kEnding);
    return {};
  }
};

}  // namespace

void add_man(Command& root) {
  Command command = root.add("man", "Print the manual page", "hartley man | man -l -");
  command.runs<Man>().outlines = [root] { return root.outlines(); };
}

}  // namespace hartley::cli
