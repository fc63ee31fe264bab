#include "ipmon/parallel/exclusive_run.h"

#include <algorithm>
#include <utility>

#include "ipmon/parallel/sections.h"
#include "ipmon/stream/stream_reader.h"

namespace tandem::ipmon {

using broker::clocks::kPersonal;
using broker::clocks::kSections;

void ExclusiveRun::end() {
  if (!std::exchange(state_.is_exclusive, false)) return;
  for (uint32_t task = 1; task < context_.lane_count(); ++task) {
    if (task != context_.task.id) clocks_.release_if_held(kPersonal + task);
  }
}

void ExclusiveRun::leave_program() {
  end();
  clocks_.release_if_held(own_clock());
  clocks_.release_if_held(kSections);
}

bool ExclusiveRun::lacks_section_clock() const {
  return state_.mutex_count != 0 && !clocks_.holds(kSections) && Sections(context_).is_in_tangled();
}

// The clock of sections comes first, and then the personal ones in ascending order.
void ExclusiveRun::draw_clocks(bool is_exclusive) {
  do {
    end();
    if (lacks_section_clock()) {
      clocks_.release_if_held(own_clock());
      clocks_.take(kSections, kSections);
    }
    const bool awaits_sections = clocks_.holds(kSections) && Sections(context_).tell_of_tangle();
    state_.is_exclusive = is_exclusive || awaits_sections;
    if (!state_.is_exclusive) clocks_.draw_unless_hogged(own_clock());
    for (uint32_t task = 1; state_.is_exclusive && task < context_.lane_count(); ++task) {
      if (context_.lane(task).tasks.load() != 0)
        clocks_.draw_unless_hogged(kPersonal + task, awaits_sections);
    }
    // Another task may have tangled this one's mutex meanwhile.
  } while (lacks_section_clock());
}

void ExclusiveRun::return_to_program(const broker::Capture& call, int64_t result) {
  draw_clocks(call.row->call_class == broker::Class::Time && shows_new_second(call, result));
}

void ExclusiveRun::make_way() {
  end();
  if (context_.process.leads) {
    const bool is_wanted = clocks_.is_wanted(own_clock());
    if (!is_wanted && state_.new_tangle == 0 && !lacks_section_clock()) return;
    clocks_.release_if_held(own_clock());
    // Without a pause, this task would have its clock back before the exclusive task is awake.
    if (is_wanted) context_.doze();
    draw_clocks(false);
    return end();
  }
  for (StreamReader reader(context_); reader.upcoming().type == broker::RecordType::Order &&
                                      broker::clocks::is_kept(reader.upcoming().row);) {
    clocks_.pass();
  }
  end();
}

// Callers are told apart by their stack pointer, since all go through the same code of libc.
bool ExclusiveRun::shows_new_second(const broker::Capture& call, int64_t result) {
  constexpr uint32_t kForgottenAfterMs = 3000;
  const Act act = call.row->act;
  int64_t second = result;
  if (act == Act::ReadClock || act == Act::ReadTimeOfDay) {
    if (result != 0 || call.outputs.size() == 0 || call.outputs[0].capacity < sizeof second)
      return false;
    __builtin_memcpy(&second, call.outputs[0].data, sizeof second);
  } else if (act != Act::ReadSeconds) {
    return false;
  }
  const uint64_t caller = context_.task.frame.rsp ^ (call.compared[0] * 512 + call.row->number)
                                                        << 48U;
  const uint32_t now_ms = context_.process.ticks.to_ms(ticks());
  auto* reader = std::ranges::find(state_.clock_readers, caller, &broker::ClockReader::caller);
  if (reader == state_.clock_readers.end()) {
    reader = std::ranges::find_if(state_.clock_readers, [now_ms](const broker::ClockReader& other) {
      return other.caller == 0 || now_ms - other.time_ms > kForgottenAfterMs;
    });
    if (reader == state_.clock_readers.end()) return false;
  }
  const broker::ClockReader former =
      std::exchange(*reader, {caller, static_cast<uint32_t>(second), now_ms});
  return former.caller != caller || former.second != reader->second;
}

}  // namespace tandem::ipmon
