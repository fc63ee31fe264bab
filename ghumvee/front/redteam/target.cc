#include "ghumvee/front/redteam/target.h"

#include <boost/algorithm/string/replace.hpp>
#include <fstream>

#include "ghumvee/formats/config/resolve.h"
#include "ghumvee/front/redteam/fields.h"
#include "ghumvee/front/redteam/listener.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/programs.h"

namespace tandem::redteam {
namespace {

namespace fs = std::filesystem;

Endpoint read_endpoint(const Node& node) {
  constexpr std::string_view kWanted = "tcp, udp, {tcp: PORT}, {udp: PORT} or {unix: PATH}";
  if (node.type != Node::Type::Map) {
    if (node.text(kWanted) != "tcp" && node.scalar != "udp") node.mismatch(kWanted);
    return {node.scalar == "tcp" ? Endpoint::Kind::Tcp : Endpoint::Kind::Udp};
  }
  const Names kinds{"tcp", "udp", "unix"};
  node.expect_keys(kinds);
  const auto [value, kind] = one_key_of(node, kinds);
  if (value.key == "unix") return {.kind = Endpoint::Kind::Unix, .path = filled_text(value)};
  return {static_cast<Endpoint::Kind>(kind),
          static_cast<uint16_t>(yaml::integer(value, {1, UINT16_MAX}))};
}

std::map<std::string, std::string> read_files(const Node& node) {
  if (node.type != Node::Type::Map) node.mismatch("a map from the names of files to their text");
  std::map<std::string, std::string> files;
  for (const Node& file : node.children) {
    const fs::path name = fs::path(file.key).lexically_normal();
    if (name.is_absolute() || !name.has_filename() || name == "." || *name.begin() == "..")
      file.fail(policies::in_quotes(file.key) + " is no file in the scratch folder");
    files[name] = file.text();
  }
  return files;
}

std::vector<std::string> read_command(const Node& node, const std::string& fixtures) {
  std::vector<std::string> command = read_words(node);
  std::string& program = command.front();
  if (program.find('/') != std::string::npos) {
    Node path = node.one_or_more().front();
    boost::replace_first(path.scalar, "@HERE@/", "");
    program = yaml::path(path);
  } else if (is_executable_file(fixtures + '/' + program)) {
    program = fixtures + '/' + program;
  }
  return command;
}

}  // namespace

Target read_target(const Node& scenario, const std::string& fixtures) {
  Target target;
  target.home = fs::absolute(*scenario.source).parent_path();
  if (const Node* options = scenario.find("options")) target.options = read_words(*options);
  if (const Node* endpoint = scenario.find("connect")) target.endpoint = read_endpoint(*endpoint);
  if (const Node* files = scenario.find("files")) target.files = read_files(*files);

  const Node* config = scenario.find("config");
  const Node& named_by =
      config != nullptr && scenario.find("command") == nullptr ? *config : scenario.at("command");
  if (&named_by != config) target.command = read_command(named_by, fixtures);
  if (config != nullptr) {
    const std::string file = fs::absolute(yaml::path(*config));
    target.command = config::resolve({.config_file = file, .command = target.command}).command;
    target.options.insert(target.options.begin(), {"--config", file});
  }

  // Links stay as they are, since some programs go by the name that they are called.
  std::string& program = target.command.front();
  if (const auto path = find_program(program); path && is_executable_file(*path)) {
    program = fs::absolute(*path);
  } else if (scenario.find("needs") == nullptr) {
    named_by.fail("there is no program " + policies::in_quotes(program));
  }
  return target;
}

Target Target::prepared_in(const fs::path& scratch) const {
  Target target = *this;
  if (!target.endpoint) return target;
  Endpoint& place = *target.endpoint;
  if (place.kind != Endpoint::Kind::Unix) place.port = vacant_port(place);
  const auto fill_in = [&](std::string& text) {
    boost::replace_all(text, "@PORT@", std::to_string(place.port));
    boost::replace_all(text, "@DIR@", scratch.string());
    boost::replace_all(text, "@HERE@", home.string());
  };
  fill_in(place.path);
  std::ranges::for_each(target.command, fill_in);
  std::ranges::for_each(target.options, fill_in);
  for (auto& [name, text] : target.files) {
    fill_in(text);
    std::error_code reported_below;
    create_directories((scratch / name).parent_path(), reported_below);
    if (!(std::ofstream(scratch / name) << text << std::flush)) throw_errno("write " + name);
  }
  return target;
}

}  // namespace tandem::redteam
