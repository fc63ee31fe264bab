#include "ghumvee/front/units/drop_in.h"

#include <fmt/format.h>

#include <iomanip>
#include <sstream>

#include "ghumvee/platform/base/capabilities.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::units {
namespace {

// tandem refuses these to the replicas, or answers them itself.
constexpr const char* kCallsOfTracer =
    "ptrace pidfd_getfd process_vm_readv process_vm_writev seccomp @pkey";

// As one word of a unit file, in which nothing is expanded.
std::string as_word(std::string_view text, bool is_argument = false) {
  std::string word;
  for (const char letter : text) {
    if (letter == '%' || (letter == '$' && is_argument)) word += letter;
    if (letter == '\\' || letter == '"') word += '\\';
    word += letter == '\n' ? std::string("\\n") : std::string(1, letter);
  }
  return text.find_first_of(" \t'\"") == std::string_view::npos ? word : '"' + word + '"';
}

std::string program_name(const std::string& command) {
  std::string path;
  std::istringstream(command) >> std::quoted(path);
  return path.substr(path.rfind('/') + 1);
}

class DropIn {
 public:
  DropIn(const UnitSettings& unit, const Protection& protection)
      : unit_(unit), protection_(protection) {}

  std::string text() && {
    const std::vector<std::string> commands = unit_.values("ExecStart");
    if (commands.size() != 1 || unit_.value("Type") == "oneshot")
      throw Error("it does not run one command for as long as it is active");
    // These say how systemd runs the command, so they go in front of tandem.
    std::string prefixes = commands[0].substr(0, commands[0].find_first_not_of("@-:+!"));
    if (prefixes.find('@') != std::string::npos)
      throw Error("its ExecStart= gives the program another name, with @");

    const std::string command = commands[0].substr(prefixes.size());
    if (program_name(command) == "tandem") throw Error("it runs tandem already");
    std::erase(prefixes, '-');  // It would turn an alarm into a success.
    // Such a script calls systemctl, unless systemd is its parent.
    if (command.starts_with("/etc/init.d/")) set("Environment", "SYSTEMCTL_SKIP_REDIRECT=1");
    keep_main_process();
    if (unit_.value("SyslogIdentifier").empty()) set("SyslogIdentifier", program_name(command));
    add_folder("RuntimeDirectory", "RUNTIME_DIRECTORY", "%t");
    add_folder("LogsDirectory", "LOGS_DIRECTORY", "%L");
    open_sandbox();
    const std::string user = unit_.value("User");
    if (user.empty() || user == "root" || user == "0" || prefixes.find('!') != std::string::npos)
      lend_capabilities();
    return fmt::format(
        "# Written by `tandem protect`, and removed by `tandem unprotect`.\n"
        "[Service]\n"
        "ExecStart=\n"
        "ExecStart={}{} run --config {} --control %t/tandem/%N/control{} -- {}\n{}",
        prefixes, as_word(protection_.tandem), as_word(protection_.config, true), flags_, command,
        settings_);
  }

 private:
  void set(std::string_view key, std::string_view value) {
    settings_ += fmt::format("{}={}\n", key, value);
  }

  // tandem must be the main process, since the program's pid changes with a restart or a failover.
  void keep_main_process() {
    const std::string type = unit_.value("Type");
    flags_ += type == "forking"            ? " --ends-with daemon --ready forked"
              : type.starts_with("notify") ? " --ends-with first --ready notified"
                                           : " --ends-with first";
    if (type == "forking") set("Type", "notify");
    const std::string pid_file = unit_.value("PIDFile");
    if (pid_file.empty()) return;
    const bool is_absolute = pid_file.starts_with('/') || pid_file.starts_with('%');
    const std::string path = fmt::format("\"{}{}\"", is_absolute ? "" : "/run/", pid_file);
    if (type == "forking") flags_ += " --daemon-pid-file " + path;
    set("PIDFile", "");
    // systemd would have removed it, and a program that tandem has stopped cannot.
    set("ExecStopPost", "-+rm -f " + path);
  }

  // systemd lists all such folders in a variable, where the program expects only its own.
  void add_folder(const std::string& key, const char* variable, const char* parent) {
    set(key, "tandem/%N");
    std::vector<std::string> own;
    for (const std::string& value : unit_.values(key)) {
      for (const std::string& name : words_of(value))
        own.push_back(fmt::format("{}/{}", parent, name.substr(0, name.find(':'))));
    }
    if (!own.empty()) set("Environment", fmt::format("{}={}", variable, fmt::join(own, ":")));
  }

  void open_sandbox() {
    if (!unit_.values("SystemCallFilter").empty()) set("SystemCallFilter", kCallsOfTracer);
    if (!unit_.values("NoExecPaths").empty()) set("ExecPaths", as_word(protection_.tandem));
    if (!unit_.allows("RestrictAddressFamilies", "AF_UNIX", true))
      set("RestrictAddressFamilies", "AF_UNIX");
  }

  void lend_capabilities() {
    const auto is_lacking = [this](int capability) {
      return !unit_.allows("CapabilityBoundingSet", capability_name(capability), false);
    };
    if (is_lacking(CAP_SETUID) && is_lacking(CAP_SETGID)) return;
    std::vector<std::string> lent;
    for (const int capability : kForFollowingUsers) {
      if (is_lacking(capability)) lent.push_back(capability_name(capability));
    }
    if (lent.empty()) return;
    if (is_lacking(CAP_SETPCAP)) lent.push_back(capability_name(CAP_SETPCAP));
    set("CapabilityBoundingSet", fmt::to_string(fmt::join(lent, " ")));
    for (const std::string& name : lent) flags_ += " --withhold " + name;
  }

  const UnitSettings& unit_;
  const Protection& protection_;
  std::string flags_;
  std::string settings_;
};

}  // namespace

std::string drop_in_for(const UnitSettings& unit, const Protection& protection) {
  return DropIn(unit, protection).text();
}

}  // namespace tandem::units
