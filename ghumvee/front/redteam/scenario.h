// One fault or escape: how to bring it about, how to see that it worked, and what should happen.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ghumvee/front/redteam/piece.h"
#include "ghumvee/front/redteam/target.h"

namespace tandem::redteam {

enum class Grade : uint8_t { Prevented, Detected, Missed, Skipped, Error };
std::string_view name_of(Grade grade);

struct Step {
  enum class Kind : uint8_t { Send, Expect, Capture, Reconnect };

  Kind kind = Kind::Send;
  std::vector<Piece> pieces{};  // For a capture, what ends the value, unless it has `bytes`.
  std::string name{};
  size_t bytes = 0;
  Notation notation = Notation::Raw;
  int line = 0;
};

// Exactly one of these is set.
struct Effect {
  std::vector<Piece> output;
  std::string file;
  std::string variable;
  bool killed = false;
};

struct Expectation {
  Grade otherwise = Grade::Prevented;
  std::map<std::string, Grade> by_policy;
};

struct Scenario {
  [[nodiscard]] Grade expected(const std::string& policy, bool has_keys) const;

  std::string name;
  std::string description;
  Target target;
  std::string guard;
  std::string needs;    // What a host lacks if the fault has no effect natively.
  std::string refusal;  // What tandem says if it does not start the program.
  Party victim = Party::Leader;
  std::vector<Step> steps;
  Effect effect;
  // How long a server has for the effect after the last step.
  std::chrono::milliseconds patience = std::chrono::seconds(2);
  Expectation expectation;
  Expectation expectation_without_keys;
};

// `fixtures` is the folder of the built-in programs. Throws policies::BadInput.
std::vector<Scenario> read_scenarios(const std::string& file, const std::string& fixtures);

}  // namespace tandem::redteam
