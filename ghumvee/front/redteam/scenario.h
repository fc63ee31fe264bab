// One fault or escape: how to bring it about, how to see that it worked, and what should happen.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policies/bad_input.h"

namespace tandem::redteam {

enum class Grade : uint8_t { Prevented, Detected, Missed, Skipped, Error };
std::string_view name_of(Grade grade);

enum class Party : uint8_t { Leader, Follower, Tandem, Courier };
enum class MonitorPart : uint8_t { Image, SparePage, Token, FileMap, Buffer };

// A part of an input, or of an output to look for.
struct Piece {
  enum class Kind : uint8_t { Text, Number, Address, Ipmon, Monitor, Pid };

  Kind kind = Kind::Text;
  std::string text;      // The text, or the name of a symbol.
  uint64_t number = 0;   // The number, a MonitorPart or a Party.
  std::string natively;  // The program's symbol that stands in for a part of the monitor.
  size_t bytes = sizeof(uint64_t);
  size_t times = 1;
  policies::Location where;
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
  std::vector<std::string> command;
  std::vector<std::string> options;  // Of `tandem run`.
  std::string guard;
  std::string needs;    // What a host lacks if the fault has no effect natively.
  std::string refusal;  // What tandem says if it does not start the program.
  Party victim = Party::Leader;
  std::vector<Piece> input;
  Effect effect;
  Expectation expectation;
  Expectation expectation_without_keys;
};

// A program whose name has no slash is one of `fixtures`. Throws policies::BadInput.
std::vector<Scenario> read_scenarios(const std::string& file, const std::string& fixtures);

}  // namespace tandem::redteam
