// Finds out what each replica was doing when they parted.
#pragma once

#include "ghumvee/core/lockstep/captured.h"
#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/formats/report/divergence.h"

namespace tandem::lockstep {

std::vector<report::Account> gather_accounts(tasks::Task& task, Offenders offenders,
                                             const std::string& remark);

// Such as "crashed with SIGSEGV at 0x0".
std::string crash_text(const siginfo_t& fault);

// The program's registers at a call, as far as unwinding needs them.
tracee::Registers registers_in(const broker::Frame& frame);
// For a twin that is in IP-MON.
std::unique_ptr<Captured> staged_call(const tasks::Task& task, const tasks::Twin& twin);
std::vector<report::Frame> frames_of_call(const tasks::Task& task, const tasks::Twin& twin);

// Symbols take a while to find, and the twin may be running again or gone by then.
std::function<std::vector<report::Frame>()> sample_stack(const tasks::Twin& twin,
                                                         const tracee::Registers& registers);

}  // namespace tandem::lockstep
