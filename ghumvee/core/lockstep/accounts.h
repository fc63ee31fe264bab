// Finds out what each replica was doing when they parted.
#pragma once

#include "ghumvee/core/lockstep/captured.h"
#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/core/lockstep/stack_samples.h"
#include "ghumvee/formats/report/divergence.h"

namespace tandem::lockstep {

std::vector<report::Account> gather_accounts(tasks::Task& task, Offenders offenders,
                                             const std::string& remark);

// After a timeout, the accounts say who has kept the others waiting.
void tell_who_is_late(std::vector<report::Account>& accounts, tasks::Task& task, Offenders apart);

// Such as "crashed with SIGSEGV at 0x0".
std::string crash_text(const siginfo_t& fault);
// For a twin that has stopped at a fault: whether that is for running where no code is.
bool has_jumped_wild(tasks::Twin& twin);

// For a twin that is in IP-MON.
std::unique_ptr<Captured> staged_call(const tasks::Task& task, const tasks::Twin& twin);
std::vector<report::Frame> frames_of_call(const tasks::Task& task, const tasks::Twin& twin);

}  // namespace tandem::lockstep
