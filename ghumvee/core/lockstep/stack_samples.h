// Copies of stacks. Symbols take a while to find, and the twin may be running again or gone by
// then.
#pragma once

#include "ghumvee/core/tasks/task.h"
#include "ghumvee/formats/report/backtrace.h"

namespace tandem::lockstep {

using FindFrames = std::function<std::vector<report::Frame>()>;

// The program's registers at a call, as far as unwinding needs them.
tracee::Registers registers_in(const broker::Frame& frame);

// It is empty if it cannot be read, since a divergence must be reported all the same.
std::string maps_of(const tasks::Twin& twin);

FindFrames sample_stack(const tasks::Twin& twin, const tracee::Registers& registers,
                        bool is_wild = false);

// The leader's at a call from which it has gone on. If its note is lost, that is one frame.
FindFrames noted_stack(const tasks::Task& task, const broker::RecordHeader& enter);

}  // namespace tandem::lockstep
