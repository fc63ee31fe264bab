#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "ghumvee/front/cli/command.h"
#include "ghumvee/platform/base/version.h"

namespace tandem::cli {
namespace {

constexpr std::string_view kOverview = R"(.SH DESCRIPTION
tandem runs several replicas of an unmodified x86\-64 program, each with an address space of its own.
All get the same inputs, and only the leader touches the world.
An exploit that depends on an address works in one replica at most, so the replicas diverge,
and tandem stops them before the attacker's system call runs.
.SH EXAMPLES
.nf
tandem doctor nginx
tandem run \-\-policy server \-\- nginx \-g \(aqdaemon off;\(aq
.fi
.SH FILES
Below the prefix of the installation, such as /usr:
.TP
.I share/doc/tandem/
The manual.
.TP
.I share/tandem/configs/
Configs for servers, HAProxy and Prometheus.
.TP
.I share/tandem/policies/
The presets, to copy from.
.TP
.I lib/systemd/system/tandem@.service
Runs /etc/tandem/NAME.yaml as tandem@NAME.
)";

std::string roff(std::string_view text) {
  std::string result = "\\&";  // A dot at the start of a line would make it a request.
  for (const char letter : text) {
    switch (letter) {
      case '-': result += "\\-"; break;
      case '\\': result += "\\e"; break;
      case '|': result += "|\\:"; break;  // A long list of choices may break there.
      case '`': result += "\\(ga"; break;
      case '\'': result += "\\(aq"; break;
      default: result += letter;
    }
  }
  return result;
}

std::string synopsis(const std::string& words, const Command& command) {
  std::string text;
  for (const Command& inner : command.subcommands)
    text += synopsis(words + ' ' + inner.name, inner);
  if (command.action == nullptr) return text;
  text = fmt::format("\\fB{}\\fR", roff(words));
  if (std::ranges::any_of(command.parameters, &Parameter::is_flag)) text += " [\\fIOPTIONS\\fR]";
  for (const Parameter& parameter : command.parameters) {
    if (parameter.is_flag()) continue;
    const std::string word = fmt::format("\\fI{}\\fR{}", roff(parameter.name),
                                         parameter.takes == Parameter::Takes::Many ? "..." : "");
    text += parameter.takes == Parameter::Takes::Required ? ' ' + word : " [" + word + ']';
  }
  if (command.takes_program) text += R"( [\-\-] \fIPROGRAM\fR [\fIARGS\fR...])";
  return text + "\n.br\n";
}

// An indented line of a footer belongs to a table.
std::string footer_text(const std::string& footer) {
  std::string text = footer.empty() ? "" : ".PP\n";
  std::istringstream lines(footer);
  for (std::string line; std::getline(lines, line);) {
    text += line.empty()            ? ".PP\n"
            : line.starts_with(' ') ? fmt::format(".nf\n{}\n.fi\n", roff(line))
                                    : roff(line) + '\n';
  }
  return text;
}

std::string description(const std::string& words, const Command& command) {
  std::string text = roff(command.help) + ".\n" + footer_text(command.footer);
  for (const Parameter& parameter : command.parameters) {
    const std::string letter =
        parameter.letter != 0 ? std::string{'-', parameter.letter, ',', ' '} : "";
    text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(letter + parameter.name),
                        roff(parameter.placeholder), roff(parameter.help));
  }
  for (const Command& inner : command.subcommands) {
    const std::string inner_words = words + ' ' + inner.name;
    text += fmt::format(".SS {}\n{}", roff(inner_words), description(inner_words, inner));
  }
  return text;
}

std::string page_head(const std::string& name, const std::string& summary) {
  std::string title = name;
  std::ranges::transform(title, title.begin(), ::toupper);
  return fmt::format(
      ".TH {} 1 \"\" \"tandem {}\" \"User Commands\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n", title,
      kVersion, roff(name).substr(2), roff(summary).substr(2));
}

}  // namespace

std::map<std::string, std::string> man_pages(const Command& tandem) {
  std::map<std::string, std::string> pages;
  std::string list = ".SH COMMANDS\n";
  for (const Command& command : tandem.subcommands) {
    const std::string name = tandem.name + '-' + command.name;
    const std::string words = tandem.name + ' ' + command.name;
    pages[name] = fmt::format("{}.SH SYNOPSIS\n{}.SH DESCRIPTION\n{}.SH SEE ALSO\n.BR tandem (1)\n",
                              page_head(name, command.help), synopsis(words, command),
                              description(words, command));
    list += fmt::format(".TP\n.BR {} (1)\n{}.\n", roff(name), roff(command.help));
  }
  pages[tandem.name] = fmt::format("{}.SH SYNOPSIS\n{}{}{}", page_head(tandem.name, tandem.help),
                                   synopsis(tandem.name, tandem), kOverview, list);
  return pages;
}

}  // namespace tandem::cli
