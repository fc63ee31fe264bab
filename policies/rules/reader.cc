#include "policies/rules/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "policies/rules/rule_reader.h"
#include "policies/text_file.h"

namespace tandem::rules {
namespace {

namespace fs = std::filesystem;
using policies::BadInput;
using policies::in_quotes;
using policies::Location;

// Escapes control characters, which a terminal could act on. They occur only in comments and
// strings, so the rule keeps its meaning.
std::string readable(std::string_view written) {
  std::string text;
  for (size_t at = 0; at < written.size(); ++at) {
    if (written.substr(at).starts_with("\r\n")) continue;
    const char c = written[at] == '\r' ? '\n' : written[at];
    const bool is_control = (c >= 0 && c < ' ' && c != '\n' && c != '\t') || c == '\x7f';
    text += is_control ? policies::printable({&c, 1}) : std::string(1, c);
  }
  return text;
}

class SetReader {
 public:
  RuleSet set;

  // A set that is named twice is read once, which also ends every cycle.
  void read_reference(const std::string& name, const Location& named_at) {
    if (const policies::Preset* built_in = policies::find_preset(name, built_in_sets())) {
      if (enter(name, named_at)) read_text(built_in->text, "built-in " + name);
      return;
    }
    const fs::path path = fs::path(named_at.source).parent_path() / name;
    std::error_code ignored;
    if (name.find_first_of("/.") == std::string::npos && !fs::exists(path, ignored)) {
      throw BadInput(named_at, policies::unknown("rule set", name, built_in_names()));
    }
    const std::string text = policies::read_text_file(path, named_at);
    const fs::path identity = fs::canonical(path, ignored);
    if (enter(identity.empty() ? path : identity, named_at)) read_text(text, path);
  }

  void read_text(std::string_view text, const std::string& source) {
    Tokens tokens(text, source);
    read_version(tokens);
    std::string description;
    while (tokens.next().type != Token::Type::End) {
      if (tokens.is_at("rule")) {
        add(read_rule(tokens));
      } else if (tokens.skip("description")) {
        description = tokens.string("a description in quotes");
      } else {
        read_statement(tokens);
      }
    }
    set.description = description;
  }

 private:
  bool enter(const std::string& identity, const Location& named_at) {
    const bool is_new = entered_.insert(identity).second;
    if (entered_.size() > kMaxFiles) {
      throw BadInput(named_at, fmt::format("more than {} rule sets are in use", kMaxFiles));
    }
    return is_new;
  }

  static void read_version(Tokens& tokens) {
    const std::string line = fmt::format("'version {}'", kVersion);
    if (!tokens.skip("version")) tokens.mismatch(line + " at the start of a rule file");
    if (tokens.number("a number, as in " + line) != kVersion) {
      tokens.fail("this tandem reads only " + line);
    }
  }

  void read_statement(Tokens& tokens) {
    policies::Names known{"rule", "use", "private", "overlay", "environment", "description"};
    const std::string_view word = tokens.word(policies::one_of(known));
    if (word == "private") return read_private_path(tokens);
    if (word == "overlay") return read_overlay(tokens);
    if (word == "environment") return read_environment(tokens);
    if (word == "use") {
      const bool is_name = tokens.next().type == Token::Type::Word;
      const std::string name = is_name ? std::string(tokens.take().text)
                                       : tokens.string("a built-in set, or a file in quotes");
      return read_reference(name, tokens.where());
    }
    if (policies::position_in(step_words(), word)) {
      tokens.fail("a step must be in a rule; put 'rule NAME:' before it");
    }
    known.insert(known.end(), step_words().begin(), step_words().end());
    tokens.fail(policies::unknown("word", word, known));
  }

  void read_environment(Tokens& tokens) {
    const std::string setting = tokens.string("\"NAME=VALUE\"");
    if (setting.find('=') == std::string::npos || setting.starts_with('=')) {
      tokens.fail("expected \"NAME=VALUE\", not " + in_quotes(setting));
    }
    set.environment.push_back(setting);
  }

  void read_overlay(Tokens& tokens) {
    const std::string folder = tokens.string("a folder in quotes");
    if (folder.empty()) tokens.fail("the overlay's folder has no name");
    if (!set.overlay.empty()) tokens.fail("there is an overlay already: " + in_quotes(set.overlay));
    std::error_code ignored;
    set.overlay = fs::current_path(ignored) / folder;
  }

  void read_private_path(Tokens& tokens) {
    const Side side = tokens.skip("leader") ? Side::Leader : Side::Follower;
    if (side == Side::Follower) tokens.expect("follower", "or 'leader' after 'private'");
    const fs::path path = tokens.string("a path in quotes");
    if (path.empty() || std::count(path.begin(), path.end(), "..") != 0) {
      tokens.fail("a private path cannot be empty or hold '..'");
    }
    std::error_code ignored;
    fs::path whole = (fs::current_path(ignored) / path).lexically_normal();
    if (!whole.has_filename()) whole = whole.parent_path();
    const fs::path below_root = whole.relative_path();
    const std::string top = below_root.empty() ? "*" : *below_root.begin();
    if (top.find_first_of("*?[") != std::string::npos) {
      tokens.fail("a private path is exempt from all checks, so it cannot cover the root folder");
    }
    if (top == "proc" || top == "sys") {
      tokens.fail(
          fmt::format("/{} controls processes and the kernel, so it cannot be private", top));
    }
    if (set.private_paths.size() == kMaxRules) {
      tokens.fail(fmt::format("more than {} private paths", kMaxRules));
    }
    set.private_paths.push_back({side, whole, tokens.where()});
  }

  void add(Rule rule) {
    if (const auto twin = std::ranges::find(set.rules, rule.name, &Rule::name);
        twin != set.rules.end()) {
      throw BadInput(rule.where, fmt::format("there is a rule {} already, at {}",
                                             in_quotes(rule.name), twin->where.text()));
    }
    if (set.rules.size() == kMaxRules) {
      throw BadInput(rule.where, fmt::format("more than {} rules", kMaxRules));
    }
    set.rules.push_back(std::move(rule));
  }

  std::set<std::string> entered_;
};

}  // namespace

RuleSet read_referenced_rules(const std::vector<Reference>& references) {
  SetReader reader;
  for (const auto& [name, named_at] : references) reader.read_reference(name, named_at);
  return std::move(reader.set);
}

RuleSet read_rules(const std::vector<std::string>& names) {
  SetReader reader;
  for (const std::string& name : names) reader.read_reference(name, {});
  return std::move(reader.set);
}

RuleSet read_rules_text(std::string_view text, const std::string& source) {
  SetReader reader;
  reader.read_text(text, source);
  return std::move(reader.set);
}

std::string show(const RuleSet& set) {
  std::string text = fmt::format("version {}\n", kVersion);
  if (!set.description.empty())
    text += fmt::format("description {}\n", literal_of(set.description, false));
  for (const std::string& setting : set.environment) {
    text += fmt::format("environment {}\n", literal_of(setting, false));
  }
  if (!set.overlay.empty()) text += fmt::format("overlay {}\n", literal_of(set.overlay, false));
  for (const PrivatePath& path : set.private_paths) {
    text += fmt::format("private {} {}\n", path.side == Side::Leader ? "leader" : "follower",
                        literal_of(path.pattern, false));
  }
  for (const Rule& rule : set.rules)
    text += fmt::format("\n# {}\n{}\n", rule.where.text(), readable(rule.text));
  return text;
}

}  // namespace tandem::rules
