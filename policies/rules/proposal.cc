#include "policies/rules/proposal.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "broker/questions.h"
#include "policies/rules/reader.h"
#include "policies/rules/tokens.h"
#include "policies/vocabulary.h"

namespace tandem::rules {
namespace {

using broker::Class;
using broker::Kind;

std::optional<std::string> path_at(const Call& call, size_t arg) {
  const Piece* piece = call.row->args[arg].kind == Kind::String ? call.input_of(arg) : nullptr;
  if (piece == nullptr || piece->bytes.size() < 2) return std::nullopt;
  return piece->bytes.substr(0, piece->bytes.size() - 1);
}

// Paths and the descriptors of writes narrow a rule. Payloads stay out, since they may be secret.
std::string condition_for(const Call& call, size_t arg) {
  if (const std::optional<std::string> path = path_at(call, arg)) return literal_of(*path);
  const bool is_written_to = arg == 0 && call.row->call_class == Class::Write;
  return is_written_to ? std::to_string(static_cast<int>(call.arguments[0])) : "_";
}

std::string pattern_for(const Call& call, uint8_t loose = 0) {
  const broker::Row& row = *call.row;
  std::string arguments;
  size_t needed = 0;
  for (size_t arg = 0; arg < row.arg_count; ++arg) {
    const std::string text = (loose >> arg & 1U) != 0 ? "~" : condition_for(call, arg);
    arguments += (arg == 0 ? "" : ", ") + text;
    if (text != "_") needed = arguments.size();
  }
  const std::string_view operation = policies::operation_of(row);
  return fmt::format("{}{}{}{}", row.name, operation.empty() ? "" : ".", operation,
                     needed == 0 ? "" : "(" + arguments.substr(0, needed) + ")");
}

// Each variant manages its plain memory by itself, so such calls need no rule.
bool is_plain_memory(const Call& call) { return concerns_plain_memory(*call.row, call.arguments); }

std::optional<std::string> bytes_to_one_descriptor(const std::vector<Call>& calls, uint64_t fd) {
  std::string bytes;
  for (const Call& call : calls) {
    if (written_by(call) == nullptr || call.arguments[0] != fd) return std::nullopt;
    bytes += *written_by(call);
  }
  return bytes;
}

class Proposer {
 public:
  void cover(Difference difference) {
    std::erase_if(difference.leaders, is_plain_memory);
    std::erase_if(difference.followers, is_plain_memory);
    if (coalesce(difference)) return;
    loosen_pairs(difference);
    for (const Call& call : difference.leaders) {
      if (!is_private(call, Side::Leader)) {
        add_rule("without", call, {"leader " + pattern_for(call)});
      }
    }
    for (const Call& call : difference.followers) {
      if (!is_private(call, Side::Follower)) cover_added(call, difference.before);
    }
  }

  [[nodiscard]] std::string text() const {
    return fmt::format(
        "version {}\ndescription \"Proposed from two recordings\"\n\n{}\n{}", kVersion,
        "# Each line lets a difference pass. Keep only those that you can explain.", text_);
  }

 private:
  struct Files {
    std::set<uint64_t> descriptors;
    bool has_just_opened = false;
  };

  bool coalesce(const Difference& difference) {
    if (difference.leaders.empty() || difference.followers.empty()) return false;
    const uint64_t fd = difference.leaders[0].arguments[0];
    const auto bytes = bytes_to_one_descriptor(difference.leaders, fd);
    if (!bytes || bytes != bytes_to_one_descriptor(difference.followers, fd)) return false;
    add_rule(
        "coalesced", difference.leaders[0],
        {fmt::format("coalesce write({0}) or writev({0}) or sendto({0}) or sendmsg({0})", fd)});
    return true;
  }

  void loosen_pairs(Difference& difference) {
    if (!std::ranges::equal(difference.leaders, difference.followers, {}, &Call::row, &Call::row)) {
      return;
    }
    for (size_t at = 0; at < difference.leaders.size(); ++at) {
      const Call& call = difference.leaders[at];
      uint8_t loose = 0;
      for (size_t arg = 0; arg < broker::kMaxArgs; ++arg) {
        if (!call.equals(difference.followers[at], ~(1U << arg))) loose |= 1U << arg;
      }
      if (loose != 0) add_rule("unlike", call, {"both " + pattern_for(call, loose)});
    }
    difference = {};
  }

  // A recorded call does not say which descriptor an open gave, but the next one names it.
  bool is_private(const Call& call, Side side) {
    Files& files = files_.at(static_cast<size_t>(side));
    const auto path = opens_plainly(*call.row)
                          ? path_at(call, call.row->position_of(broker::Role::Path))
                          : std::nullopt;
    const bool follows_open = std::exchange(files.has_just_opened, path.has_value());
    if (path) {
      if (side == Side::Follower && call.row->call_class == Class::Open) return false;
      add({fmt::format("private {} {}", side == Side::Leader ? "leader" : "follower",
                       literal_of(*path, false))});
      return true;
    }
    if (call.row->args[0].kind != Kind::Fd) return false;
    if (follows_open && static_cast<int>(call.arguments[0]) > 2) {
      files.descriptors.insert(call.arguments[0]);
    }
    return call.row->call_class == Class::Close ? files.descriptors.erase(call.arguments[0]) != 0
                                                : files.descriptors.contains(call.arguments[0]);
  }

  void cover_added(const Call& call, const std::optional<Call>& before) {
    const std::string pattern = pattern_for(call);
    const Class call_class = call.row->call_class;
    if (before && before->equals(call) && call_class <= Class::Info) {
      return add_rule("repeated", call,
                      {fmt::format("both {0} as first\n  many follower {0} -> first", pattern)});
    }
    const bool needs_no_answer = call_class == Class::Control || call_class == Class::Sync ||
                                 call_class == Class::Advice || call_class == Class::Close;
    std::vector<std::string> steps{"follower " + pattern + " -> run"};
    if (needs_no_answer) steps.push_back("follower " + pattern + " -> 0");
    if (written_by(call) != nullptr) steps.push_back("follower " + pattern + " -> discard");
    add_rule("added", call, steps);
  }

  void add_rule(std::string_view kind, const Call& call, const std::vector<std::string>& steps) {
    if (!seen_.insert(steps.front()).second) return;
    const std::string name = fmt::format("{}-{}-{}", kind, call.row->name, ++rules_);
    const bool passes_output =
        call.row->call_class == Class::Write && (kind == "without" || kind == "unlike");
    const char* caution = passes_output ? "# Under this rule, bytes leave unchecked.\n" : "";
    std::vector<std::string> choices;
    for (const std::string_view scope : {"", " for observers"}) {
      for (const std::string& step : steps) {
        choices.push_back(fmt::format("{}rule {}{}:\n  {}", caution, name, scope, step));
      }
    }
    add(choices);
  }

  // Takes the first that the reader accepts.
  void add(const std::vector<std::string>& choices) {
    if (!seen_.insert(choices.front()).second || seen_.size() > kMaxRules) return;
    std::string objection;
    for (const std::string& choice : choices) {
      try {
        read_rules_text(fmt::format("version {} {}", kVersion, choice), "");
        text_ += "\n" + choice + "\n";
        return;
      } catch (const policies::BadInput& error) {
        objection = error.what();
      }
    }
    const std::string last_line = choices.front().substr(choices.front().rfind('\n') + 1);
    text_ += fmt::format("\n# Not allowed: {}\n# {}\n",
                         last_line.substr(last_line.find_first_not_of(' ')), objection);
  }

  std::string text_;
  std::set<std::string> seen_;
  size_t rules_ = 0;
  std::array<Files, 2> files_;  // By Side.
};

}  // namespace

std::string propose(const std::vector<Difference>& differences) {
  Proposer proposer;
  for (const Difference& difference : differences) proposer.cover(difference);
  return proposer.text();
}

}  // namespace tandem::rules
