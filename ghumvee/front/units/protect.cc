#include "ghumvee/front/units/protect.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <thread>

#include "ghumvee/formats/config/resolve.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/front/units/drop_in.h"
#include "ghumvee/front/units/systemctl.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/programs.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::units {
namespace {

namespace fs = std::filesystem;

// Drop-ins apply in the order of their names, and this one must see what the others have set.
constexpr std::string_view kDropInName = "zz-tandem.conf";
// A unit without notifications counts as started at once.
constexpr std::chrono::seconds kProbation{3};

struct Unit {
  explicit Unit(const std::string& name) : properties(properties_of(name)), id(properties["Id"]) {
    if (!id.ends_with(".service")) throw Error(report::printable(name) + " is no service");
  }

  [[nodiscard]] std::string name() const { return id.substr(0, id.rfind('.')); }
  [[nodiscard]] bool is_running() const {
    const std::string& state = properties.at("ActiveState");
    return state == "active" || state == "activating" || state == "reloading";
  }
  [[nodiscard]] fs::path drop_in() const {
    return fs::path("/etc/systemd/system") / (id + ".d") / kDropInName;
  }
  [[nodiscard]] fs::path usual_config() const {
    return fs::path("/etc/tandem") / (name() + ".yaml");
  }

  Properties properties;
  std::string id;
};

// systemd puts a path in quotes if it has a special character, as an escaped name does.
UnitSettings own_settings(Unit& unit) {
  if (unit.properties["LoadState"] != "loaded")
    throw Error("it is " + unit.properties["LoadState"]);
  std::vector<std::string> files{unit.properties["FragmentPath"]};
  std::istringstream drop_ins(unit.properties["DropInPaths"]);
  for (std::string path; drop_ins >> std::quoted(path);) files.push_back(path);
  UnitSettings settings;
  for (const fs::path file : files) {
    if (file.filename() == kDropInName) continue;
    const UniqueFd text = try_to_open(file, O_RDONLY);
    if (!text) throw_errno("read " + report::printable(file.string()));
    if (file != files.front() && file.filename().string() > kDropInName) {
      throw Error(fmt::format("{} would override {}; give it an earlier name",
                              report::printable(file.string()), kDropInName));
    }
    settings.read(read_all(text.get()));
  }
  return settings;
}

fs::path config_for(const Unit& unit, const ProtectRequest& request) {
  return request.config ? fs::absolute(*request.config) : unit.usual_config();
}

std::string drop_in_text(Unit& unit, const ProtectRequest& request) try {
  return drop_in_for(own_settings(unit), {read_link("/proc/self/exe"), config_for(unit, request)});
} catch (const Error& error) {
  throw Error(fmt::format("cannot protect {}: {}", unit.id, error.what()));
}

// Whole or not at all, so that no crash leaves systemd half of a drop-in.
void write_file(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  const fs::path draft = path.string() + ".new";
  std::ofstream file(draft);
  file << text;
  file.close();
  if (!file) throw_errno("write " + report::printable(draft.string()));
  fs::rename(draft, path);
}

// Returns what it has done.
std::string provide_config(const Unit& unit) {
  const fs::path config = unit.usual_config();
  if (fs::exists(config)) return {};
  const fs::path shipped = install_prefix() / "share/tandem/configs";
  const std::string kind = unit.name().substr(0, unit.name().find('@')) + ".yaml";
  for (const fs::path& model : {shipped / "units" / kind, shipped / kind}) {
    if (!fs::exists(model)) continue;
    write_file(config, read_file(model));
    return fmt::format("copied {} to {}\n", fs::canonical(model).string(), config.string());
  }
  write_file(config, "# `tandem fit` finds the strongest options for a program.\nversion: 1\n");
  return fmt::format("wrote {}, with the default options\n", config.string());
}

// An empty text removes it.
void set_drop_in(const Unit& unit, const std::string& text) {
  if (text.empty()) {
    fs::remove(unit.drop_in());
    rmdir(unit.drop_in().parent_path().c_str());  // This fails if the operator has others there.
  } else {
    write_file(unit.drop_in(), text);
  }
  reload_units();
}

bool restarts_and_stays_up(const std::string& id) {
  if (!restart(id)) return false;
  Unit started(id);
  std::this_thread::sleep_for(kProbation);
  Unit later(id);
  return later.properties["ActiveState"] == "active" &&
         later.properties["InvocationID"] == started.properties["InvocationID"];
}

std::string printable_lines(const std::deque<std::string>& lines) {
  std::string indented;
  for (const std::string& line : lines) indented += "\n  " + report::printable(line);
  return indented;
}

// The way back must still be taken if a restart of sshd hangs up on the user, or if the user
// interrupts a start that hangs. Unlike SIG_IGN, a handler lets that end systemctl.
void prepare_for_changes() {
  if (geteuid() != 0) throw Error("only root can change a service; use sudo");
  umask(S_IWGRP | S_IWOTH);  // The service's user must be able to read its config.
  std::signal(SIGHUP, SIG_IGN);
  std::signal(SIGINT, [](int) {});
  reload_units();
}

}  // namespace

std::string planned_drop_in(const ProtectRequest& request) {
  Unit unit(request.unit);
  return drop_in_text(unit, request);
}

std::string protect(const ProtectRequest& request) {
  prepare_for_changes();
  Unit unit(request.unit);
  const std::string text = drop_in_text(unit, request);
  std::string done = request.config ? "" : provide_config(unit);
  config::resolve({.config_file = config_for(unit, request), .needs_command = false});

  const std::string earlier = read_file(unit.drop_in());
  set_drop_in(unit, text);
  done += fmt::format("wrote {}\n", unit.drop_in().string());
  if (!unit.is_running()) return done + unit.id + " is not running, and will start under tandem\n";
  const time_t start = time(nullptr);
  if (restarts_and_stays_up(unit.id)) return done + unit.id + " runs under tandem\n";

  const std::deque<std::string> log = log_of(unit.id, start);
  set_drop_in(unit, earlier);
  const bool is_back = restart(unit.id);
  throw Error(fmt::format("{} has failed under tandem, and {}. It has logged:{}", unit.id,
                          is_back ? "runs as before" : "does not start as it was either",
                          printable_lines(log)));
}

std::string unprotect(const std::string& unit_name) {
  prepare_for_changes();
  const Unit unit(unit_name);
  if (!fs::exists(unit.drop_in())) return unit.id + " is not under tandem\n";
  set_drop_in(unit, "");
  const std::string done = fmt::format("removed {}\n", unit.drop_in().string());
  if (!unit.is_running()) return done + unit.id + " is not running, and will start natively\n";
  if (!restart(unit.id)) throw Error(unit.id + " is no longer under tandem, but does not start");
  return done + unit.id + " runs natively\n";
}

}  // namespace tandem::units
