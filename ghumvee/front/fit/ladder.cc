#include "ghumvee/front/fit/ladder.h"

#include <algorithm>
#include <tuple>

namespace tandem::fit {
namespace {

const Knob& knob_for(const Step& step) { return *std::ranges::find(knobs(), step.key, &Knob::key); }

size_t depth_of(const Step& step) {
  const Knob& knob = knob_for(step);
  if (knob.is_list) return 0;
  return std::ranges::find(knob.rungs, step.value, &Rung::value) - knob.rungs.begin();
}

}  // namespace

const std::vector<Knob>& knobs() {
  static const std::vector<Knob> kKnobs{
      {"layout",
       {{"shuffled", "Every address differs between the replicas, and so do the offsets of code."},
        {"partitioned", "An overwrite of only the low bytes of a pointer to code is not caught."},
        {"code", "Pointers to the heap and the stack, and leaks of those, are not caught."}}},
      {"heap",
       {{"diverse", "Followers have other heaps, so over-reads and uses after free are caught."},
        {"same",
         "Over-reads, overflows and uses after free that need no address are not caught."}}},
      {"addresses",
       {{"stop", "Any output that holds an address stops the program, in a log too."},
        {"mask-logs", "An address in a log is masked, and raises no alarm."},
        {"mask", "A leak of an address to a client or a file is masked, and raises no alarm."}}},
      {"shared_files",
       {{"", "What is written to this file through memory is compared only when it is synced."}},
       true},
      {"unreplicated", {{"", "This program runs once, and none of its calls is checked."}}, true},
      {"policy",
       {{"guarded", "No byte leaves, and no file is opened, before the replicas agree."},
        {"server", "A subverted leader can open files to read them before it is stopped."},
        {"fast",
         "Output leaves before it is checked, so an attack is detected and not prevented."}}}};
  return kKnobs;
}

std::strong_ordering Step::operator<=>(const Step& other) const {
  return std::tuple(key, depth_of(*this), value) <=>
         std::tuple(other.key, depth_of(other), other.value);
}

std::string_view Step::cost() const { return knob_for(*this).rungs.at(depth_of(*this)).meaning; }

std::vector<std::string> Position::values_of(const Knob& knob) const {
  std::vector<std::string> values;
  for (const Step& step : steps_) {
    if (step.key == knob.key && (knob.is_list || can_undo(step))) values.push_back(step.value);
  }
  if (values.empty() && !knob.is_list) values.emplace_back(knob.rungs.front().value);
  return values;
}

bool Position::can_undo(const Step& step) const {
  return has(step) && std::ranges::none_of(steps_, [&](const Step& other) {
           return other.key == step.key && depth_of(other) > depth_of(step);
         });
}

Position Position::with(const Step& step) const {
  Position position = *this;
  position.steps_.insert(step);
  for (size_t depth = 1; depth < depth_of(step); ++depth)
    position.steps_.insert({step.key, std::string(knob_for(step).rungs.at(depth).value)});
  return position;
}

Position Position::without(const Step& step) const {
  Position position = *this;
  position.steps_.erase(step);
  return position;
}

}  // namespace tandem::fit
