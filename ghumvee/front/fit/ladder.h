// The settings that `tandem fit` chooses among, from the strongest down, and what each step costs.
#pragma once

#include <compare>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::fit {

// One step down: to a weaker value of an option, or one more entry in an option's list.
struct Step {
  bool operator==(const Step&) const = default;
  // Those of one option are in the order in which they are taken.
  std::strong_ordering operator<=>(const Step& other) const;
  [[nodiscard]] std::string text() const { return key + ": " + value; }
  // The protection that is lost, as a sentence.
  [[nodiscard]] std::string_view cost() const;

  std::string key;
  std::string value;
};

struct Rung {
  std::string_view value;
  std::string_view meaning;  // Of the first, what it gives, and of any other, what it costs.
};

struct Knob {
  std::string_view key;
  std::vector<Rung> rungs;
  bool is_list = false;  // Then it starts empty, and its one rung is what each entry costs.
};

const std::vector<Knob>& knobs();

// The steps that have been taken.
class Position {
 public:
  auto operator<=>(const Position&) const = default;

  [[nodiscard]] const std::set<Step>& steps() const { return steps_; }
  [[nodiscard]] bool has(const Step& step) const { return steps_.contains(step); }
  // The entries of a list, or the one value of any other option.
  [[nodiscard]] std::vector<std::string> values_of(const Knob& knob) const;
  // False if a later step of the same option rests on it.
  [[nodiscard]] bool can_undo(const Step& step) const;

  // It takes the steps above this one too.
  [[nodiscard]] Position with(const Step& step) const;
  [[nodiscard]] Position without(const Step& step) const;

 private:
  std::set<Step> steps_;
};

}  // namespace tandem::fit
