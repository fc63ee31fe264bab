#include "ghumvee/features/recovery/repeats.h"

#include <fmt/core.h>

#include <bit>

#include "ghumvee/formats/report/comparison.h"
#include "ghumvee/formats/report/event_log.h"

namespace tandem::recovery {
namespace {

constexpr size_t kMostPlaces = 4096;
// A client may choose the letters before an address, and must not crowd out other places by that.
constexpr size_t kMostLabels = 8;
constexpr uint64_t kFirstFew = 10;

// The call, its innermost callers, and the argument that differs.
std::string place_of(tasks::Task& task, const tasks::Twin& follower,
                     const report::Divergence& divergence) {
  constexpr int kCallers = 4;
  const broker::Frame frame = task.state_in(follower).frame;
  const auto difference = report::Comparison(divergence).first_difference();
  std::string place = fmt::format("{:x} {} {}", follower.portable(frame.rip), frame.rax,
                                  difference ? difference->argument : 0);
  int callers = 0;
  const auto stack = follower.tracee.memory().load<std::array<uint64_t, 256>>(frame.rsp);
  for (size_t at = 0; at < stack.size() && callers < kCallers; ++at) {
    const uint64_t word = follower.portable(stack.at(at));
    const space::Region* region = task.process.space->layout.regions.find(word);
    if (region == nullptr || !region->code) continue;
    place += fmt::format(" {}:{:x}", at, word);
    ++callers;
  }
  return place;
}

// Past the limit, all new keys share the empty one.
template <typename Map>
auto& entry_in(Map& map, const std::string& key, size_t limit) {
  return map[map.size() < limit || map.contains(key) ? key : ""];
}

bool is_round(uint64_t count) {
  while (count % 10 == 0) count /= 10;
  return count == 1;
}

}  // namespace

bool Repeats::is_worth_reporting(tasks::Task& task, tasks::Parting& parting) {
  const tasks::Twin* follower =
      task.twin_of(world_.replicas.at(std::countr_zero(parting.offenders)));
  if (follower == nullptr || !parting.divergence) return true;
  const report::Divergence& divergence = *parting.divergence;
  Entry& entry =
      entry_in(entry_in(by_place_and_label_, place_of(task, *follower, divergence), kMostPlaces),
               label_of_leak(divergence), kMostLabels);
  if (++entry.seen > kFirstFew && !is_round(entry.seen)) {
    ++entry.uncounted;
    count(entry);
    return false;
  }
  parting.sequels.emplace_back([this, &entry](const report::Divergence& reported) {
    entry.signature = signature_of(reported);
    entry.assessment = assess(reported);
    count(entry);
  });
  return true;
}

void Repeats::count(Entry& entry) const {
  if (entry.signature.empty() || entry.uncounted == 0) return;
  world_.reporter.events().sightings.add(entry.signature, entry.assessment,
                                         std::exchange(entry.uncounted, 0));
}

}  // namespace tandem::recovery
