// Divergence rules as they are loaded. docs/rules.md describes the language.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policies/bad_input.h"
#include "policies/rules/pattern.h"

namespace tandem::rules {

// What a follower is to the leader.
enum class Role : uint8_t { Voter, Observer };

// Whose call a step takes.
enum class Side : uint8_t { Leader, Follower, Both };

// What a call gets that only the follower makes.
enum class Reply : uint8_t {
  None,
  Constant,  // `Step::constant`.
  Kept,      // The result of the leader's equal call, which an earlier step kept.
  Discard,   // A write is told that all of its bytes have gone.
  Report,    // The same, and the bytes are an observer's report.
  Run,       // The follower runs it itself.
};

struct Step {
  // The first pattern that takes this call, or null.
  [[nodiscard]] const Pattern* find(const Call& call) const;
  // In a step for both sides, only the follower's libraries count.
  [[nodiscard]] bool takes_leaders(const Call& call) const;

  Side side = Side::Both;
  bool is_optional = false;
  bool repeats = false;
  std::vector<Pattern> patterns;
  Rows rows;  // Of all patterns.
  std::vector<Glob> libraries;
  bool excludes_libraries = false;
  Reply reply = Reply::None;
  int64_t constant = 0;
  std::optional<size_t> slot;  // Where it keeps the leader's call, or finds it for Reply::Kept.
};

struct Rule {
  [[nodiscard]] bool applies_to(Role role) const {
    return role == Role::Observer || !is_for_observers;
  }

  std::string name;
  policies::Location where;
  std::string text;  // As it was written.
  bool is_for_observers = false;
  bool is_always = false;  // It starts even where the two calls agree.
  bool coalesces = false;  // Its one step picks writes whose bytes count, however they are cut.
  std::vector<Step> steps;
  size_t slots = 0;
};

// Files that one side alone opens.
struct PrivatePath {
  Side side = Side::Follower;
  std::string pattern;  // Absolute. It covers all that lies below it.
  policies::Location where;
};

struct RuleSet {
  // `path` is absolute, and has no `..` in it.
  [[nodiscard]] const PrivatePath* find_private(Side side, const std::string& path) const;

  // Whether a rule has a condition on the path of a descriptor.
  [[nodiscard]] bool asks_for_paths(Role role) const;

  std::string description;
  std::vector<Rule> rules;
  std::vector<PrivatePath> private_paths;
  std::string overlay;  // The folder for files that a follower alone changes, if there is one.
  std::vector<std::string> environment;  // NAME=VALUE, for observers.
};

}  // namespace tandem::rules
