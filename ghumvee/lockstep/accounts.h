// Finds out what each replica was doing when they parted.
#pragma once

#include "ghumvee/lockstep/divergence.h"
#include "ghumvee/report/divergence.h"

namespace tandem::lockstep {

std::vector<report::Account> gather_accounts(tasks::Task& task, Offenders offenders,
                                             const std::string& remark);

// Such as "SIGSEGV".
std::string signal_name(int signal);

}  // namespace tandem::lockstep
